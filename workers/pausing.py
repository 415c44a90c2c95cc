"""`rushes pause` and `resume`: for a key's tenant through the gateway, or for all tenants in the catalog."""

from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

from rushes.cli.frame import Json, Reason, answer, command, connect
lazy from rushes.catalog.catalog import Catalog
lazy from rushes.catalog.pauses import EVERYONE
lazy from rushes.model.asset import Act
lazy from rushes.model.replies import Publishing
lazy from rushes.settings import load_settings, local_user

app = typer.Typer()
Everyone = Annotated[bool, typer.Option("--all-tenants", help="As the operator: this needs the catalog, and no key.")]


@app.command()
@command
async def pause(reason: Reason = "", everyone: Everyone = False, as_json: Json = False) -> None:
    """Hold back all publishing. Reviews and takedowns go on."""
    if everyone:
        return _show(await _set_for_all(reason), as_json)
    async with connect() as client:
        return _show(await client.pause(reason), as_json)


@app.command()
@command
async def resume(everyone: Everyone = False, as_json: Json = False) -> None:
    """End a pause, and publish what was approved meanwhile."""
    if everyone:
        return _show(await _set_for_all(None), as_json)
    async with connect() as client:
        return _show(await client.resume(), as_json)


async def _set_for_all(reason: str | None) -> Publishing:
    """With no reason, the pause ends."""
    with closing(await Catalog.open(load_settings().catalog_url)) as catalog:
        if reason is None:
            await catalog.pauses.end(EVERYONE)
        else:
            await catalog.pauses.begin(EVERYONE, Act(actor=local_user(), at=datetime.now(UTC), reason=reason))
        return await catalog.pauses.of(EVERYONE)


def _show(state: Publishing, as_json: bool) -> None:
    acts = {"for this tenant": state.tenant, "for all tenants": state.operator}
    lines = [f"Paused {scope} by {act.actor}. {act.reason}" for scope, act in acts.items() if act]
    answer(state, lines or ["Publishing goes on."], as_json)
