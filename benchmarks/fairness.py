"""One tenant's 10 s clip behind another's 50 assets, at the same priority, with Temporal's fairness on and off."""

import asyncio
import json
import statistics
import sys
import time

from benchmarks import sources
from benchmarks.cluster import cluster
from benchmarks.sources import FULL_ENCODE
from benchmarks.waiting import in_review
from tests.support.stack import eventually

ASSETS, SECONDS, ROUNDS = 50, 60, 5


async def timed(client, clip, patience=None):
    """From the create until it is in review. None if that took too long."""
    began = time.perf_counter()
    try:
        await asyncio.wait_for(in_review(client, await client.submit(clip, profile=FULL_ENCODE)), patience)
    except TimeoutError:
        return None
    return time.perf_counter() - began


def full_chunks(worker, archive):
    """How long the archive's chunks took, but for each title's short opening."""
    done = (line for line in map(json.loads, worker.log.read_text().splitlines()) if line["event"] == "done")
    chunks = (line for line in done if line["asset"] in archive and line.get("task", "").startswith("chunk"))
    return [line["seconds"] for line in chunks if line["task"] != "chunk-0"]


async def measure(fairness, assets, chunk=None):
    """Without fairness it gives up at twice the bound. Returns how long a chunk takes."""
    clip, title = sources.camera(10), sources.camera(SECONDS)
    async with cluster(fairness) as fleet, fleet.client("archive") as archive, fleet.client("news") as news:
        await fleet.worker("io", "control")
        worker = await fleet.worker("cpu")
        idle = statistics.median([await timed(news, clip) for _ in range(3)])
        queued = {(await archive.submit(title, profile=FULL_ENCODE)).id for _ in range(assets)}
        if fairness:
            await eventually(lambda: full_chunks(worker, queued), 300)  # until then, most of its tasks are short
            times = []
            for number in range(ROUNDS):
                await asyncio.sleep(number)  # to meet the running chunks at different points
                times.append(await timed(news, clip))
            chunk = statistics.median(full_chunks(worker, queued))
            took = ", ".join(f"{seconds:.1f}" for seconds in times)
        else:
            seconds = await timed(news, clip, patience := 2 * (2 * idle + chunk))
            took = f"{seconds:.1f}" if seconds else f"more than {patience:.1f}"
        left = len([asset async for asset in archive.assets() if asset.state != "in_review"])
    print(
        f"fairness {'on' if fairness else 'off'}: idle {idle:.1f} s, a chunk {chunk:.1f} s, so the bound is "
        f"{2 * idle + chunk:.1f} s; took {took} s, with {left} of {assets} assets still to do",
        flush=True,
    )
    return chunk


async def main(assets=ASSETS):
    await measure(False, assets, await measure(True, assets))


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
