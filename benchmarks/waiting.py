"""How long people wait on a running stack: after a slow upload, for a first preview, and for a short clip."""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import aiohttp

from benchmarks import overhead, peers, sources
from benchmarks.sources import FULL_ENCODE
from rushes.client import AsyncClient
from rushes.client.mp4 import trailing_index
from rushes.model.requests import NewAsset
from tests.support.rushes_command import Processes
from tests.support.tools import ffmpeg


async def until(client, asset, check):
    while not check(now := await client.get(asset.id)):
        assert not now.error, now.error
        await asyncio.sleep(0.05)
    return now


async def in_review(client, asset):
    return await client.wait(asset.id, "in_review")


async def slow_upload(client, stack, folder):
    """Three minutes of 720p25 with the index at the end, sent at 1.5 times real time."""
    clip = sources.Clip(sources.camera(180), 180, 25, (720, 480, 360))
    peer, _ = sources.timed(*peers.peertube(clip, folder)[0])
    data = clip.path.read_bytes()
    asset = await client.create(NewAsset(size=len(data), profile=FULL_ENCODE))
    started = last_byte = time.perf_counter()

    async def paced():
        nonlocal last_byte
        for at in range(0, len(data), 2**16):
            await asyncio.sleep(started + clip.seconds / 1.5 * at / len(data) - time.perf_counter())
            last_byte = time.perf_counter()
            yield data[at : at + 2**16]

    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {stack['token']}"}, raise_for_status=True
    ) as web:
        url = f"{stack['url']}/v1/assets/{asset.id}/source"
        await web.put(f"{url}/tail", data=trailing_index(clip.path))
        await web.patch(url, data=paced())
    await in_review(client, asset)
    wait = time.perf_counter() - last_byte
    print(f"last byte to in_review: {wait:.2f} s; PeerTube's method {peer:.1f} s, so 1/{peer / wait:.0f} of it")


async def first_preview(client, stack, folder):
    """Until the playlists name a first segment of picture and of sound. It is then decoded, as a check."""
    for path in (sources.camera(60), sources.looped(sources.CLIPS["concert"]().path, 60), sources.camera(3600)):
        asset = await client.create(NewAsset(size=path.stat().st_size, profile=FULL_ENCODE))
        # Without its index ahead, so that nothing has been encoded by the last byte.
        with mock.patch("rushes.client.rest.trailing_index", return_value=b""):
            await client.upload(asset.id, path)
        started = time.perf_counter()
        url = (await until(client, asset, lambda now: now.preview)).preview["hls"]
        wait = time.perf_counter() - started
        first = "-live_start_index 0 -i", url, "-map", "0:v:0", "-frames:v", 50, "-f", "framecrc", "-"
        assert (await asyncio.to_thread(ffmpeg, *first)).count(b"\n0,") == 50
        await client.cancel(asset.id)
        print(f"first preview of {path.stem} ({path.stat().st_size / 1e6:.0f} MB): {wait:.2f} s")
        await asyncio.sleep(2)


async def short_clip(client, stack, folder):
    path, ours, bare = sources.camera(5), [], []
    for _ in range(7):
        bare.append(sources.timed([*overhead.bare(path, folder), "-y"])[0])
        started = time.perf_counter()
        await in_review(client, await client.submit(path, profile=FULL_ENCODE))
        ours.append(time.perf_counter() - started)
    ours, bare = statistics.median(ours), statistics.median(bare)
    print(f"5 s clip, submit to in_review: {ours:.2f} s; a bare ffmpeg {bare:.2f} s; beyond it {ours - bare:.2f} s")


async def again(client, stack, folder):
    for turn in ("first", "second"):
        started, cpu = time.perf_counter(), sources.busy_seconds()
        await in_review(client, await client.submit(sources.camera(60)))
        wall, cpu = time.perf_counter() - started, sources.busy_seconds() - cpu
        print(f"60 s, the {turn} time: {wall:.2f} s, {cpu:.1f} CPU-s")


async def measure(stack, folder, names):
    async with AsyncClient(stack["url"], stack["token"]) as client:
        await in_review(client, await client.submit(sources.camera(5)))  # the workers are up
        for case in (short_clip, first_preview, again, slow_upload):
            if case.__name__ in names or not names:
                with sources.quiet():
                    await case(client, stack, folder)


def main(names):
    with tempfile.TemporaryDirectory() as folder:
        rushes = Processes(Path(folder, "home"))
        try:
            asyncio.run(measure(rushes.up().stack, Path(folder), names))
        finally:
            rushes.close()


if __name__ == "__main__":
    main(sys.argv[1:])
