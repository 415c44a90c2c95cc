"""Each action of a user, through each interface that offers it, in a small case and a large one, on `rushes up`."""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import yaml

from benchmarks import faces
from benchmarks.gateway import seed
from rushes.catalog.catalog import Catalog
from rushes.client import AsyncClient
from tests.console.visitor import Visitor
from tests.support import clips
from tests.support.flows import TESTS
from tests.support.players import chromium
from tests.support.rushes_command import Processes
from tests.support.stack import eventually, reach

ROUNDS, ENOUGH_SECONDS = 5, 0.6
NOTER = """from rushes.flows.functions import Context, function
@function
def noter(context: Context, count: int) -> int:
    for n in range(count):
        kind, severity = ("label", "speech", "shot")[n % 3], "warning" if n % 50 == 4 else "info"
        context.note(kind, f"Finding {n}", start=2 * n / count, end=2 * (n + 1) / count, score=0.5, severity=severity)
    return count
"""
FUNCTIONS = {"probe": {"python": f"{TESTS}/flows/probe.py:probe", "slots": 10}, "noter": {"python": "noter.py:noter"}}
FLOWS = {
    "three": {name: {"call": "probe", "needs": list(before)} for name, before in zip("abc", ("", *"ab"), strict=True)},
    "many": {"each": {"foreach": list(range(300)), "concurrency": 10, "call": "probe", "with": {"give": "=item"}}},
}


@dataclass
class Case:
    file: Path
    findings: int
    more_events: int
    given: dict[str, str]
    flow: str
    asset: str = ""  # which has the findings and the events
    run: str = ""


class Table:
    def __init__(self, client, interfaces):
        self._client, self._interfaces = client, interfaces
        self._cells = defaultdict(lambda: {name: [] for name in interfaces})

    async def _timed(self, face, action, subject):
        began = time.perf_counter()
        seen = await getattr(face, action)(subject)
        took = time.perf_counter() - max(began, getattr(face, "began", 0))
        if isinstance(face, faces.Console):
            await face.rest()
        return took, seen

    def _note(self, action, name, times):
        self._cells[action][name].append(f"{statistics.median(times) * 1000:,.0f}")
        print(action, name, self._cells[action][name], file=sys.stderr, flush=True)

    async def row(self, action, case, expected=None):
        for name, face in self._interfaces.items():
            times = []
            while hasattr(face, action) and len(times) < ROUNDS and sum(times) < ENOUGH_SECONDS:
                took, seen = await self._timed(face, action, case)
                assert seen == expected or isinstance(face, faces.Console), (action, name, seen)
                times.append(took)
            if times:
                self._note(action, name, times)

    async def submit(self, case):
        """Two assets in review for each interface. Each is encoded before the next, so the workers are idle."""
        made = defaultdict(list)
        for name, face in self._interfaces.items():
            times = []
            for _ in range(2):
                took, asset_id = await self._timed(face, "submit", case)
                times.append(took)
                made[name].append(await reach(self._client, await self._client.get(asset_id), "in_review"))
            self._note("submit", name, times)
        return made

    async def decide(self, made):
        endings = ("approve", 0, "published"), ("reject", 1, "rejected"), ("withdraw", 0, "withdrawn")
        for action, which, state in endings:
            for name, face in self._interfaces.items():
                self._note(action, name, [(await self._timed(face, action, made[name][which]))[0]])
                await reach(self._client, made[name][which], state)

    def show(self):
        print(f"| Milliseconds: small; large | {' | '.join(self._interfaces)} |")
        print("|---" * (1 + len(self._interfaces)) + "|")
        for action, cells in self._cells.items():
            print(f"| {action} | {' | '.join('; '.join(cell) for cell in cells.values())} |")


async def lengthen_trail(home, asset_id, count):
    """No workflow ran for these events."""
    catalog = await Catalog.open(f"sqlite:///{home}/catalog.db")
    asset, [*_, last] = await catalog.assets.get(asset_id), await catalog.assets.events(asset_id)
    for number in range(count):
        await catalog.assets.note(asset, last.replace(at=last.at + timedelta(milliseconds=number)))
    catalog.close()


async def measure(table, client, home, case):
    made = await table.submit(case)
    case.asset = made["CLI"][0].id
    await client.call("noter", {"count": case.findings}, case.asset)
    await lengthen_trail(home, case.asset, case.more_events)
    expected = {
        "open": None,
        "status": "in_review",
        "list": faces.PAGE,
        "search": 0,
        "queue": None,
        "events": len(await client.events(case.asset)),
        "findings": case.findings,
        "fleet": "control",
        "call": case.given["give"],
        "flow_run": "succeeded",
        "flow_status": "succeeded",
        "history": True,
    }
    for action, answer in expected.items():
        await table.row(action, case, answer)
    await table.decide(made)


def prepare(folder):
    (folder / "noter.py").write_text(NOTER)
    (folder / "rushes.yaml").write_text(yaml.safe_dump({"functions": FUNCTIONS}))
    (folder / "home/flows").mkdir(parents=True)
    for name, steps in FLOWS.items():
        (folder / f"home/flows/{name}.yaml").write_text(yaml.safe_dump({"steps": steps}))
    clip = clips.maker(folder)("small.mp4", clips.pattern(), clips.tone(2), clips.X264, "-movflags +faststart")
    box = (50 * 10**6 + 8).to_bytes(4) + b"free" + os.urandom(50 * 10**6)
    # Players skip such a box, so this is a long upload with a short encode.
    (padded := folder / "large.mp4").write_bytes(clip.read_bytes() + box)
    return Case(clip, 5, 0, {"give": "x"}, "three"), Case(padded, 50_000, 1000, {"give": "x" * 100_000}, "many")


async def main(folder):
    small, large = prepare(folder)
    rushes = Processes(folder / "home", RUSHES_CONFIG=str(folder / "rushes.yaml"), RUSHES_UNDO_SECONDS="0")
    try:
        stack = rushes.up().stack
        rest, grpc = faces.Rest(stack), faces.Grpc(stack)
        async with AsyncClient(stack["url"], stack["token"]) as client, rest.link, grpc.link, chromium() as browser:

            async def served():
                return {each.name for each in await client.functions() if each.workers} >= set(FUNCTIONS)

            await eventually(served)
            console = faces.Console(visitor := Visitor(await browser.new_page(), stack["url"]))
            await visitor.sign_in(stack["token"])
            await console.rest()
            interfaces = {"CLI": faces.Cli(rushes.environment), "Client": faces.Client(client), "REST": rest}
            table = Table(client, interfaces | {"gRPC": grpc, "Console": console})
            await measure(table, client, rushes.home, small)
            await seed(rushes.home)
            await measure(table, client, rushes.home, large)
            table.show()
    finally:
        rushes.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
