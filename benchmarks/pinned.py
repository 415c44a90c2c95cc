"""One title on one worker that is pinned to a core, and on two that are pinned to a core each."""

import asyncio
import os
import sys
import time
from contextlib import contextmanager

from benchmarks import sources
from benchmarks.cluster import cluster


@contextmanager
def on_core(core):
    """What is started meanwhile stays there, and finds that it has one slot."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


async def measure(source, cores):
    async with cluster() as fleet, fleet.client() as client:
        await fleet.worker("io", "control")
        for core in cores:
            with on_core(core):
                await fleet.worker("cpu", RUSHES_HOST=f"core{core}")
        began = time.perf_counter()
        await client.wait((await client.submit(source, profile=sources.FULL_ENCODE)).id, "in_review")
        return time.perf_counter() - began


async def main(seconds=120):
    source, cores = sources.camera(seconds), sorted(os.sched_getaffinity(0))
    one, two = await measure(source, cores[:1]), await measure(source, cores[:2])
    print(f"{seconds} s of 720p25: one worker {one:.1f} s, two workers {two:.1f} s, {one / two:.2f}x as fast")


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
