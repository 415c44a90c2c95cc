"""What a call costs through the API, and how fast `analyze` reads a title."""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.sources import awaited
from rushes.logs import configure_logs
from tests.support import clips
from tests.support.stack import eventually, running_stack

PYTHON = "from rushes.flows.functions import function\n@function\ndef echo(n: int) -> int:\n    return n\n"
FUNCTIONS = {
    "warm-python": {"python": "echo.py:echo"},
    "python-per-call": {"python": "echo.py:echo", "warm": False},
    "shell-per-call": {"command": ["sh", "-c", """echo '{"output": 1}'"""]},
}


async def main(calls, source):
    configure_logs("error")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "echo.py").write_text(PYTHON)
        (home / "rushes.yaml").write_text(yaml.safe_dump({"functions": FUNCTIONS}))
        source = source or clips.maker(home)("a.mp4", clips.pattern("1280x720", 25, 30), clips.tone(30), clips.X264)
        async with running_stack(home, config=home / "rushes.yaml") as stack:

            async def served():
                return {each.name for each in await stack.client.functions() if each.workers} >= set(FUNCTIONS)

            await eventually(served)
            for name in FUNCTIONS:
                first, *rest = [await awaited(stack.client.call(name, {"n": 1})) for _ in range(1 + calls)]
                print(
                    f"{name:<18}first {first * 1000:4.0f} ms, then a median of {statistics.median(rest) * 1000:4.0f} ms"
                )
            began = time.perf_counter()
            asset = await stack.in_review(source)
            took = time.perf_counter() - began
            print(f"{asset.facts.seconds:.0f} s of {asset.facts.height}p: in review after {took:.2f} s")
            runs = [
                await awaited(stack.client.call("analyze", asset_id=asset.id, timeout_seconds=3600)) for _ in range(3)
            ]
            median = statistics.median(runs)
            print(f"analyze: a median of {median:.2f} s, {asset.facts.seconds / median:.0f} times real time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path)
    parser.add_argument("--calls", type=int, default=20)
    asyncio.run(main(**vars(parser.parse_args(sys.argv[1:]))))
