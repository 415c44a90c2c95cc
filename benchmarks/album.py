"""An album of 12 tracks on a running stack, against one ffmpeg per output, one after another."""

import asyncio
import json
import tempfile
import time
from pathlib import Path

from benchmarks.sources import built, clip, timed
from rushes.client import AsyncClient
from tests.support.rushes_command import Processes
from tests.support.tools import tool
from workers import toolchain

SECONDS = [170 + 13 * (number * 5 % 12) for number in range(12)]  # from 2:50 to 5:13


def album():
    words = ("-stream_loop", "-1", "-i", clip("film"), "-vn", "-ar", "44100", "-sample_fmt", "s16")
    return [built(f"track{seconds}.flac", "", *words, "-t", seconds) for seconds in SECONDS]


def one_by_one(tracks, out):
    for track in tracks:
        start = [tool(toolchain.FFMPEG), "-y", "-i", track]
        for kbps in (192, 128, 64):
            yield [*start, "-b:a", f"{kbps}k", out / f"{kbps}k.mp3"]
        yield [*start, "-t", 30, "-af", "afade=in:d=1,afade=out:st=28:d=2", "-b:a", "128k", out / "preview.mp3"]


async def all_in_review(stack, assets):
    async with AsyncClient(stack["url"], stack["token"]) as client:
        for asset in assets:
            await client.wait(asset["id"], "in_review")


def main():
    tracks = album()
    with tempfile.TemporaryDirectory() as folder:
        rushes = Processes(Path(folder, "home"))
        try:
            stack = rushes.up().stack
            rushes.run("status", rushes.json("submit", tracks[0])["id"], "--wait", "in_review")  # the workers are up
            peer, _ = timed(*one_by_one(tracks, Path(folder)))
            started = time.perf_counter()
            asyncio.run(all_in_review(stack, json.loads(rushes.run("submit", *tracks, "--json").stdout)))
            ours = time.perf_counter() - started
        finally:
            rushes.close()
    print(f"{sum(SECONDS) / 60:.0f} minutes of music: ffmpeg {peer:.1f} s, rushes {ours:.1f} s, {ours / peer:.2f}x")


if __name__ == "__main__":
    main()
