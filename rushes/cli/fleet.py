"""`rushes fleet`."""

from collections.abc import Sequence
from datetime import timedelta

import typer

from rushes.cli.frame import Json, answer, command, connect

app = typer.Typer()


@app.command()
@command
async def fleet(as_json: Json = False) -> None:
    """Show the queues, their workers and their slots."""
    async with connect() as client:
        found = await client.fleet()
    queues = [("QUEUE", "WAITING", "OLDEST", "RUNNING", "SLOTS", "WORKERS", "")]
    workers: dict[str, tuple[str, str, int, str]] = {}
    for load in found.queues:
        oldest = str(timedelta(seconds=int(load.oldest_seconds))) if load.backlog else "-"
        numbers = str(load.backlog), oldest, str(load.running), str(load.slots or "-"), str(len(load.workers))
        queues.append((load.name, *numbers, str(load.override or "")))
        for worker in load.workers:
            slots, device, running, served = workers.get(worker.name, ("-", "-", 0, ""))
            slots, device = str(worker.slots or slots), worker.device or device
            workers[worker.name] = slots, device, running + worker.running, f"{served} {load.name}".strip()
    hosts = [("WORKER", "SLOTS", "DEVICE", "RUNNING", "QUEUES"), *((n, *map(str, w)) for n, w in workers.items())]
    answer(found, [*_table(queues), *(["", *_table(hosts)] if workers else [])], as_json)


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
