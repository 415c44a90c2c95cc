"""`rushes pool`, for the operator: these work on the private store, which the host's workers read."""

from typing import Annotated

import typer

from rushes.cli.frame import Json, answer, command
lazy from rushes.fleet.pools import Change, set_membership
lazy from rushes.model.base import parse
lazy from rushes.settings import load_settings
lazy from rushes.storage.stores import Stores

app = typer.Typer(help="Named pools. Run these where the private store can be reached.", no_args_is_help=True)
Pool = Annotated[str, typer.Argument(metavar="NAME", help="A pool, or cpu for the work that names none.")]
Host = Annotated[str | None, typer.Option(help="As `rushes fleet` shows it. By default, this one.")]


@app.command()
@command
async def join(name: Pool, host: Host = None, as_json: Json = False) -> None:
    """Make a host's encoding workers serve a pool, now and after restarts."""
    await _set(name, host, True, as_json)


@app.command()
@command
async def leave(name: Pool, host: Host = None, as_json: Json = False) -> None:
    """Make them stop serving it. They drain its tasks as they would on SIGTERM."""
    await _set(name, host, False, as_json)


async def _set(name: str, host: str | None, serve: bool, as_json: bool) -> None:
    settings = load_settings()
    change = parse(Change, {"pool": name, "host": host or settings.host, "serve": serve}, "pool")
    stores = Stores.open(settings)
    try:
        now = await set_membership(stores.private, change)
    finally:
        await stores.close()
    lines = (f"{change.host} {'serves' if on else 'does not serve'} {queue}." for queue, on in now.queues.items())
    answer(now, lines, as_json)
