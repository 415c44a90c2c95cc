"""From approval to playable, for a 10-minute title with three rungs and 4 s segments, on `rushes up`.

The clock runs from sending the approval until a client has the master playlist, a rung's playlist, its init segment and
its first segment from the public URL. The title is encoded once, and each round withdraws and reopens it.
Arguments: any of `prepare`, `folder` and `s3`.
"""

import asyncio
import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urljoin

import aiohttp

from benchmarks.sources import CACHE, camera
from rushes.client import AsyncClient
from rushes.storage.blocks import read_blocks
from rushes.storage.folder import FolderStore
from rushes.storage.stores import open_store
from rushes.tasks import bounded
from tests.support.rushes_command import Processes
from tests.support.servers import seaweed

ROUNDS = 3
TITLE = CACHE / "publish-title"  # a home whose one asset is in review
PROFILE = {"video": {"rungs": [720, 480, 360], "segment_seconds": 4, "preset": "ultrafast"}}


@asynccontextmanager
async def stack(home, **environment):
    rushes = Processes(home, **environment)
    try:
        process = rushes.up()
        async with AsyncClient(process.stack["url"], process.stack["token"]) as client:
            yield client, process.stack["url"]
        process.terminate()
        process.wait()
    finally:
        rushes.close()


async def prepare():
    if not TITLE.exists():
        source = camera(600)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            async with stack(home := Path(folder, "home")) as (client, _):
                await client.wait((await client.submit(source, profile=PROFILE)).id, "in_review")
            (kept := Path(folder, "kept")).mkdir()
            for path in (home / "private", *home.glob("catalog.db*")):
                path.rename(kept / path.name)
            kept.rename(TITLE)


async def playable(session, url):
    async def get(url):
        async with session.get(url) as reply:
            return await reply.read() if reply.status == 200 else None

    def first_uri(playlist):
        return next(line for line in playlist.decode().splitlines() if line and line[0] != "#")

    while not (master := await get(url)):
        await asyncio.sleep(0.02)
    playlist = await get(url := urljoin(url, first_uri(master)))
    assert await get(urljoin(url, "init.mp4")) and await get(urljoin(url, first_uri(playlist)))


async def measure(name, home, public, before_each=lambda: None, **environment):
    async with stack(home, **environment) as (client, url), aiohttp.ClientSession() as session:
        asset, times = await anext(client.assets()), []
        await client.hold(asset.id)  # these two wait for the worker to start
        await client.lift_hold(asset.id)
        for _ in range(ROUNDS):
            assert await public.list("") == []
            before_each()
            began = time.perf_counter()
            await client.approve(asset.id, asset.revision)
            await playable(session, f"{url}/media/{asset.id}/master.m3u8")
            played = time.perf_counter() - began
            while (state := (await client.get(asset.id)).state) == "publishing":
                await asyncio.sleep(0.02)
            assert state == "published"
            times.append((played, time.perf_counter() - began))
            files = await public.list("")
            await client.withdraw(asset.id)
            await client.reopen(asset.id)
    size = sum(file.size for file in files)
    print(f"{name}: {len(files)} files, {size / 1e6:.0f} MB, rungs {'+'.join(asset.facts.rungs)}")
    for label, column in zip(("playable", "published"), zip(*times, strict=True), strict=True):
        print(
            f"  {label}: median {statistics.median(column):.2f} s ({', '.join(f'{t:.2f}' for t in column)})", flush=True
        )


def forget_pages(folder):
    """As after a review that took days."""
    os.sync()
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


async def on_folders(home):
    public = FolderStore(home / "public")
    await measure("folder, in the page cache", home, public)
    await measure("folder, read from disk", home, public, lambda: forget_pages(home / "private"))


async def on_s3(home):
    os.environ.update(AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummysecret", AWS_DEFAULT_REGION="us-east-1")
    os.environ.update(AWS_EC2_METADATA_DISABLED="true")
    (folder := home.with_name("s3")).mkdir()
    with seaweed(folder) as server:
        os.environ["AWS_ENDPOINT_URL"] = server.endpoint
        places = {f"RUSHES_{name}_STORE": f"s3://{server.bucket()}" for name in ("PRIVATE", "PUBLIC")}
        local, (private, public) = FolderStore(home / "private"), map(open_store, places.values())
        keys = [key for key, _ in await local.list("") if "/source/" not in key]
        await bounded(keys, 8, lambda key: private.put(key, read_blocks(local.path(key))))
        await measure("S3 (SeaweedFS on this machine)", home, public, os.sync, **places)
        await private.close()
        await public.close()


async def main(words):
    await prepare()
    for word, run in (("folder", on_folders), ("s3", on_s3)):
        if word in words:
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                shutil.copytree(TITLE, home := Path(folder, "home"), ignore=shutil.ignore_patterns("private"))
                shutil.copytree(TITLE / "private", home / "private", copy_function=os.link)
                await run(home)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["folder", "s3"]))
