"""What a recording costs its worker, and how long the reviewer waits after it. Run as: make bench-recording"""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path

import psutil

from rushes.client import AsyncClient
from tests.support import clips, streams
from tests.support.rushes_command import Processes
from tests.support.stack import eventually, reach

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 30
PROFILE = {"video": {"rungs": [360]}}


def cpu_seconds(worker):
    """With the programs that it runs and has run."""
    return sum(sum(each.cpu_times()[:4]) for each in (worker, *worker.children()))


async def measure(client, worker, url):
    asset = await client.record(url, 1000, profile=PROFILE)

    async def beyond(seconds):
        return (await client.get(asset.id)).progress * 1000 > seconds

    await eventually(lambda: beyond(3))
    began, spent = time.monotonic(), cpu_seconds(worker)
    await asyncio.sleep(SECONDS)
    load = (cpu_seconds(worker) - spent) / (time.monotonic() - began)
    watchable, stopped = (await client.get(asset.id)).watchable, time.monotonic()
    await client.stop(asset.id)
    asset = await reach(client, asset, "in_review")
    waited = time.monotonic() - stopped
    return {"seconds": asset.facts.seconds, "cores": round(load, 3), "watchable": watchable, "wait": round(waited, 1)}


async def main(folder):
    steady = "-preset ultrafast -g 60 -b:v 6M -minrate 6M -maxrate 6M -bufsize 6M -nal-hrd cbr"
    piece = clips.maker(folder)(
        "piece.ts", clips.pattern("1280x720", 30, 8), clips.tone(8), clips.X264, steady, "-c:a aac"
    )
    clip = clips.maker(folder)("clip.mp4", f"-stream_loop {round(SECONDS / 8) + 4} -i {piece} -c copy")
    rushes = Processes(folder / "home", RUSHES_ALLOW_NETWORKS="127.0.0.1/32,::1/128")
    try:
        stack = rushes.up("--no-workers").stack
        rushes.start("worker", "--queue", "control", "cpu")
        worker = psutil.Process(rushes.start("worker", "--queue", "io").pid)
        async with AsyncClient(stack["url"], stack["token"]) as client:
            with streams.station(folder) as station:
                for name in ("rtmp", "srt", "hls"):
                    with station.on_air(clip):
                        print(name, json.dumps(await measure(client, worker, station.urls[name])), flush=True)
    finally:
        rushes.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
