"""A burst of uploads to a stack with no io or cpu worker, under `rushes autoscale`. The machine must be quiet."""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.sources import FULL_ENCODE, camera, quiet
from rushes.client import AsyncClient
from tests.support.rushes_command import Processes
from tests.support.stack import eventually

WARM_SECONDS = 10


def workers(scaler, queue):
    count = 0
    for child in scaler.children():
        with suppress(psutil.Error):
            count += f"--queue={queue}" in child.cmdline()
    return count


def busy(before, after):
    """Of each core. Time that the hypervisor took away was not ours to use."""
    spent = [
        {name: getattr(b, name) - getattr(a, name) for name in a._fields} for a, b in zip(before, after, strict=True)
    ]
    shares = (1 - (core["idle"] + core["iowait"]) / (sum(core.values()) - core["steal"]) for core in spent)
    return ", ".join(f"{share:.1%}" for share in shares)


async def burst(rushes, source, count):
    stack, scaler = rushes.up("--no-workers").stack, psutil.Process(rushes.start("autoscale").pid)
    async with AsyncClient(stack["url"], stack["token"]) as client:

        async def controlled():
            return (await client.fleet()).queues[0].workers

        async def watch(seen=None):
            while True:
                if seen != (seen := (workers(scaler, "io"), workers(scaler, "cpu"))):
                    print(f"{time.monotonic() - start:6.1f} s  io {seen[0]}, cpu {seen[1]}", flush=True)
                await asyncio.sleep(0.25)

        await eventually(controlled)
        start, before = time.monotonic(), psutil.cpu_times(percpu=True)
        watching = asyncio.create_task(watch())
        await asyncio.gather(*(client.submit(source, profile=FULL_ENCODE) for _ in range(count)))
        while (states := (await client.usage()).assets).get("in_review") != count:
            assert time.monotonic() - start < 600 and not {"failed", "suspended"} & set(states), states
            await asyncio.sleep(0.25)
        shares = busy(before, psutil.cpu_times(percpu=True))
        print(f"{time.monotonic() - start:6.1f} s  all {count} in review; busy since the first request: {shares}")
        await eventually(lambda: not workers(scaler, "io") + workers(scaler, "cpu"))
        await asyncio.sleep(0.3)
        watching.cancel()
        before = sum(scaler.cpu_times()[:2])
        await asyncio.sleep(5)
        print(f"at rest the autoscaler takes {(sum(scaler.cpu_times()[:2]) - before) / 5:.1%} of a core")


def main(count=12, seconds=10):
    source, warm = camera(seconds), f"warm_seconds: {WARM_SECONDS}"
    with quiet(), tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text(f"scaling: {{io: {{{warm}}}, cpu: {{max: {os.cpu_count()}, slots: 1, {warm}}}}}")
        rushes = Processes(Path(folder, "home"), RUSHES_CONFIG=str(config))
        try:
            asyncio.run(burst(rushes, source, count))
        finally:
            rushes.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
