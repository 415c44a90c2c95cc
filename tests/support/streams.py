"""A real streaming server on loopback, something to put on air, and a judge of what was recorded."""

import time
from contextlib import asynccontextmanager, contextmanager

import numpy as np
import yaml
from aiohttp import web

from tests.support import clips, judge
from tests.support.certificates import certify
from tests.support.servers import listening, running, web_server
from tests.support.tools import ffmpeg, ffprobe, tool
from workers import toolchain
from workers.devserver import free_port

MEDIAMTX = toolchain.Tool("mediamtx", "mediamtx 1.17.*", suits=lambda _: False)  # its settings differ by version
KEY, PASSPHRASE = "s3cr3t-stream-key", "s3cr3t passphrase"


def programme(seconds):
    """Numbered frames with B-frames, and a beep at every thirtieth."""
    return clips.numbered(30, seconds), clips.beeping(seconds), clips.X264, "-g 30 -sc_threshold 0 -c:a aac"


def stretches(video, held=False):
    """The unbroken runs of frame numbers, once it is shown that frames come evenly and each beep with its frame.

    With `held`, a frame may be repeated at a splice and at the end, as an encode does where sound has no picture.
    """
    frames, times = judge.pictures(video, 16, 2)
    numbers = np.array(judge.numbers_in(frames))
    assert np.abs(np.diff(times) - 1 / 30).max() < 0.003
    runs = np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers) != 1) + 1)
    runs = [run for run in runs if not (held and len(run) == 1 and run[0] and numbers[run[0]] == numbers[run[0] - 1])]
    assert len(numbers) - sum(map(len, runs)) <= 4
    if not held:
        packets = ffprobe(video, "-select_streams a -show_entries packet=pts")["packets"]
        steps = np.diff([packet["pts"] for packet in packets]) - 1920
        assert steps.min() > -100 and (steps > 100).sum() < len(runs), "sound is repeated, or missing"
    beeps = judge.beep_times(video)
    for run in runs:
        # The sound at a splice begins after a moment of silence, and can end a few frames early.
        due = [times[at] for at in run[5:-5] if numbers[at] % 30 == 0]
        assert due or len(run) < 40
        assert [round(np.abs(beeps - time).min(), 3) for time in due if np.abs(beeps - time).min() > 0.02] == []
    return [range(numbers[run[0]], numbers[run[-1]] + 1) for run in runs]


@asynccontextmanager
async def playlist(clip, folder):
    """The clip's first two seconds, as a finished HLS stream."""
    ffmpeg(f"-i {clip} -frames:v 60 -shortest -c copy -f hls -hls_time 1 index.m3u8", cwd=folder)

    async def answer(request):
        return web.FileResponse(folder / request.path[1:])

    async with web_server(answer) as url:
        yield f"{url}/index.m3u8"


class Station:
    def __init__(self, folder):
        self.certificate = folder / "ca.crt"
        self.ports = {name: free_port() for name in ("rtmp", "rtmps", "hls", "srt")}
        self.urls = {
            "rtmp": f"rtmp://localhost:{self.ports['rtmp']}/live/{KEY}",
            "rtmps": f"rtmps://localhost:{self.ports['rtmps']}/live/{KEY}",
            "srt": f"srt://localhost:{self.ports['srt']}?streamid=#!::m=request,r=live/{KEY}&passphrase="
            + PASSPHRASE.replace(" ", "%20"),
            "hls": f"http://127.0.0.1:{self.ports['hls']}/live/{KEY}/index.m3u8",
        }

    @contextmanager
    def on_air(self, clip, start=0):
        url = f"rtmp://127.0.0.1:{self.ports['rtmp']}/live/{KEY}"
        words = [tool(toolchain.FFMPEG), "-v", "error", "-nostdin", "-re", "-ss", str(start), "-i", clip]
        with running([*words, "-c", "copy", "-f", "flv", url]):
            yield


@contextmanager
def station(folder):
    made = Station(folder)
    certify(folder, "ca")
    certify(folder, "server", "subjectAltName=DNS:localhost")
    settings = {f"{name}Address": f"127.0.0.1:{port}" for name, port in made.ports.items()}
    settings |= {"rtsp": False, "webrtc": False, "rtmpEncryption": "optional", "hlsAlwaysRemux": True}
    settings |= {"hlsSegmentCount": 60, "paths": {"all_others": {"srtReadPassphrase": PASSPHRASE}}}
    (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
    with (folder / "log").open("w") as log, running([tool(MEDIAMTX)], cwd=folder, stdout=log) as server:
        while not listening(server, made.ports["hls"]):
            time.sleep(0.02)
        yield made
