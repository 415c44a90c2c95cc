"""The commands for many assets at once."""

import asyncio
import json
from typing import Annotated

import typer

from rushes.cli.frame import FAILED, Json, answer, command, connect, moment
from rushes.model.errors import Code, RushesError
lazy from rushes.cli.display import bar
lazy from rushes.model.base import parse
lazy from rushes.model.replies import Outcome
lazy from rushes.model.requests import Selection
lazy from rushes.model.state import State

app = typer.Typer(help="Many assets at once.", no_args_is_help=True)
Time = Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601; local time unless it has an offset.")]


@app.command()
@command
async def status(
    name: str,
    wait: Annotated[bool, typer.Option("--wait", help="Until nothing is uploading or running.")] = False,
    as_json: Json = False,
) -> None:
    """Count a batch's assets."""
    async with connect() as client:
        with bar() as update:
            while (batch := await client.batch(name)) and wait:
                if not (left := batch.running + batch.states.get(State.UPLOADING, 0)):
                    break
                update(f"{left} to go", 1 - left / sum(batch.states.values()), None)
                await asyncio.sleep(0.5)
    counts = ", ".join(f"{getattr(batch, group)} {group}" for group in ("waiting", "running", "done", "failed"))
    answer(batch, [counts], as_json)


@app.command()
@command
async def approve(
    name: str,
    seen: Annotated[typer.FileBinaryRead, typer.Argument(help="What `rushes list --json` printed, or - for stdin.")],
    as_json: Json = False,
) -> int:
    """Approve the revisions that a list names. One that has changed since is refused."""
    try:
        pairs = [(asset["id"], asset["revision"] or "") for asset in json.load(seen)]
    except ValueError, KeyError, TypeError:
        raise RushesError(
            Code.INVALID_REQUEST, "The list must be a JSON array of `id` and `revision` objects."
        ) from None
    async with connect() as client:
        return _report(await client.approve_batch(name, pairs), as_json)


@app.command()
@command
async def retry(
    name: Annotated[str | None, typer.Argument(help="By default, of any batch or none.")] = None,
    error: Annotated[str | None, typer.Option(metavar="CODE")] = None,
    since: Time = None,
    until: Time = None,
    as_json: Json = False,
) -> int:
    """Retry every asset that was suspended with an error code, or in a time range."""
    times = {key: moment(text) for key, text in (("since", since), ("until", until)) if text}
    selection = parse(Selection, {"batch": name, "error_code": error, **times}, "arguments")
    async with connect() as client:
        return _report(await client.retry_matching(selection), as_json)


def _report(outcomes: list[Outcome], as_json: bool) -> int:
    answer(outcomes, (f"{o.asset_id}  {o.error.message if o.error else o.state}" for o in outcomes), as_json)
    return FAILED if any(outcome.error for outcome in outcomes) else 0
