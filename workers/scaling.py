"""`rushes autoscale`, and `rushes scale`, by which an operator overrides it."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from rushes.cli.frame import Json, answer, command
from rushes.model.errors import Code, RushesError
lazy from rushes.catalog.catalog import Catalog
lazy from rushes.logs import configure_logs
lazy from rushes.model.config import load_config
lazy from rushes.model.fleet import Override
lazy from rushes.settings import load_settings
lazy from rushes.temporal import connect
lazy from workers import autoscaler
lazy from workers.roles import on_stop_signal

app = typer.Typer()


@app.command()
@command
async def autoscale(
    queue: Annotated[list[str] | None, typer.Option(help="Can be repeated. By default, all that have a rule.")] = None,
    workers: Annotated[bool, typer.Option(help="Without them, it only serves its numbers, for KEDA.")] = True,
) -> None:
    """Start and stop workers on this machine as the work comes and goes."""
    settings = load_settings()
    configure_logs(settings.log_level or "info")
    rules = load_config(settings.config).scaling_rules
    if unknown := set(queue or ()) - set(rules):
        raise RushesError(Code.INVALID_REQUEST, f"--queue {min(unknown)} has no rule under `scaling` in RUSHES_CONFIG.")
    if not workers and not settings.monitor:
        raise RushesError(Code.INVALID_REQUEST, "--no-workers needs RUSHES_MONITOR, where the numbers are served.")
    chosen = {name: rules[name] for name in queue or rules}
    await autoscaler.autoscale(settings, await connect(settings), chosen, workers, on_stop_signal())


@app.command()
@command
async def scale(
    queue: str,
    count: Annotated[str, typer.Argument(metavar="COUNT|auto")],
    minutes: Annotated[float | None, typer.Option(min=0, max=1e7, help="By default, until `auto`.")] = None,
    as_json: Json = False,
) -> None:
    """Set a queue's workers in place of its scaling rule. This needs the catalog, and no key."""
    settings = load_settings()
    rules = load_config(settings.config).scaling_rules
    override = None
    if count != "auto":
        if queue not in rules:
            raise RushesError(Code.INVALID_REQUEST, f"{queue} has no scaling rule. These have: {', '.join(rules)}.")
        if not re.fullmatch("[0-9]{1,9}", count) or int(count) > rules[queue].max:
            raise RushesError(Code.INVALID_REQUEST, f"Give auto, or a count up to the rule's max, {rules[queue].max}.")
        if minutes is not None and not minutes > 0:
            raise RushesError(Code.INVALID_REQUEST, "--minutes must be over 0.")
        override = Override(
            workers=int(count), until=datetime.now(UTC) + timedelta(minutes=minutes) if minutes else None
        )
    with closing(await Catalog.open(settings.catalog_url)) as catalog:
        await (catalog.overrides.set(queue, override) if override else catalog.overrides.clear(queue))
    answer({"queue": queue, "override": override}, [f"{queue}: {override or 'scaled by its rule'}"], as_json)
