"""Looking a source over: its headers, its packets and a few decoded frames."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass

from rushes.media import passthrough, soundness
from rushes.media.inputs import SEEK_BY_BYTES, decimal
from rushes.media.packets import Packets, read_packets
from rushes.media.probe import Frame, Probe, Stream, decode_frames, probe
from rushes.media.reader import Excerpt, Readable, read_bytes
from rushes.media.runner import Runner
from rushes.model.errors import Code, RushesError
from rushes.model.profile import Video
from rushes.tasks import first_of, together

_STILL_CODECS = ("mjpeg", "png", "bmp", "webp", "gif", "tiff")
# Recorders and broadcasters write these as they go, and change the picture's size on the way.
_CHANGING = ("mpegts", "mpeg", "matroska", "flv")
_SAMPLES = 6
_STRAY = 25  # packets; fewer are no programme
_LONGEST_HEADER = 2**20


@dataclass(frozen=True)
class Survey:
    probe: Probe
    packets: dict[int, Packets]
    video: Stream | None  # the moving picture
    cover: Stream | None
    frames: list[Frame]  # the opening ones first
    header_bytes: int
    whole: bool = True  # or else only the beginning was looked at
    closed_gops: bool = False  # looked into only if the picture might be passed through


async def survey(
    runner: Runner, source: Readable, spec: Video | None, whole: bool = True, count: int | None = None
) -> Survey:
    """A source that is not `whole` is looked at as far as it has arrived, or for `count` packets."""
    with_picture, known_whole = bool(spec), not whole or await soundness.check_size(source)
    mp4 = await read_bytes(source, 4, 4) == b"ftyp"
    async with runner.serve(source) as url:
        headers = asyncio.ensure_future(_headers(runner, url))
        frames, found, (packets, log) = await together(
            _likely_opening(runner, url, headers, with_picture),
            headers,
            read_packets(runner, url, headers, count, mp4=mp4),
        )
        # What begins as an MP4 can hold a whole MPEG stream, which ffmpeg then reads as such.
        if found.container in SEEK_BY_BYTES and (mp4 or any(_is_unknown(each) for each in packets.values())):
            headers = asyncio.ensure_future(_headers(runner, url, late=True))
            found, (packets, log) = await together(headers, read_packets(runner, url, headers, count, late=True))
        if not known_whole:
            soundness.check_length(found, packets, log)
        pictures = [stream for stream in found.of_type("video") if packets[stream.index].count]
        has_sound = any(packets[stream.index].runs for stream in found.of_type("audio"))
        stills = [s for s in pictures if _is_attached(s) or (has_sound and _is_still(packets[s.index]))]
        video = next((s for s in pictures if with_picture and s not in stills), None)
        header = min((p.runs[0].position for p in packets.values() if p.runs), default=0)
        header = header if header <= _LONGEST_HEADER else 0
        if video:
            if whole and found.container in SEEK_BY_BYTES:
                soundness.check_programme(packets[video.index], (p for p in packets.values() if p.count > _STRAY))
            if video.codec_name and not (frames and frames[0].stream_index == video.index):
                frames = await _opening(runner, url, found.selector(video), (4, 64, 2000))
            if not (video.codec_name and frames):
                codec = video.codec_name or video.codec_tag_string
                raise RushesError(Code.UNDECODABLE, f"The picture ({codec}) cannot be decoded.", log)
            frames += await _samples(runner, source, url, found, packets[video.index], header)
    closed = False
    if video and spec and spec.passthrough and passthrough.looks_conforming(found, video, packets[video.index]):
        closed = await passthrough.has_closed_gops(source, packets[video.index])
    return Survey(found, packets, video, stills[0] if stills else None, frames if video else [], header, whole, closed)


async def _headers(runner: Runner, url: str, late: bool = False) -> Probe:
    found = await probe(runner, url, late)
    if not isinstance(found, Probe):
        if any("error reading header" in line for line in found.log):
            raise RushesError(Code.TRUNCATED, "The file's index is cut short or damaged.", found.log)
        raise RushesError(Code.NOT_MEDIA, log=found.log)
    soundness.check_headers(found)
    return found


def _is_unknown(packets: Packets) -> bool:
    return bool(packets.count) and packets.stream.codec_type != "video" and not packets.stream.sample_rate


def _is_attached(stream: Stream) -> bool:
    return bool(stream.disposition.get("attached_pic") or stream.disposition.get("timed_thumbnails"))


def _is_still(packets: Packets) -> bool:
    return packets.count == 1 and packets.stream.codec_name in _STILL_CODECS


async def _likely_opening(runner: Runner, url: str, headers: Awaitable[Probe], wanted: bool) -> list[Frame]:
    """Nearly always the first video stream is the picture, so it is decoded before the headers are known."""

    async def there_is_none() -> list[Frame]:
        if all(map(_is_attached, (await asyncio.shield(headers)).of_type("video"))):
            return []  # or ffprobe would read the whole file in search of it
        return await asyncio.Future()

    return await first_of(_opening(runner, url, "V:0", [4]), there_is_none()) if wanted else []


async def _opening(runner: Runner, url: str, selector: str, counts: Sequence[int]) -> list[Frame]:
    """The first frames that decode, from so many packets. A capture or an edit list can put many before them."""
    for count in counts:
        frames = await decode_frames(runner, url, selector, [f"%+#{count}"])
        if frames and (frames[0].best_effort_timestamp is not None or count > 4):
            return frames[:4]
    return []


async def _samples(
    runner: Runner, source: Readable, url: str, found: Probe, packets: Packets, header: int
) -> list[Frame]:
    """Keyframes from across the file."""
    keys = [(run.pts[key.packet], key.position) for run in packets.runs for key in run.keys if key.position]
    if found.container not in _CHANGING or len(keys) < 2:
        return []
    picks = sorted({len(keys) * number // (_SAMPLES + 1) for number in range(1, _SAMPLES + 1)} - {0})
    selector = found.selector(packets.stream)
    if found.container not in SEEK_BY_BYTES:
        times = (decimal(keys[pick][0] * packets.stream.time_base) for pick in picks)
        return await decode_frames(runner, url, selector, [f"{time}%+#1" for time in times])
    frames = []
    for pick in picks:
        async with runner.serve(Excerpt(source, [(0, header), (keys[pick][1], source.size)])) as excerpt:
            frames += await decode_frames(runner, excerpt, selector, ["%+#1"])
    return frames
