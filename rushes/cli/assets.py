"""The commands that act on assets through the gateway.

They import what they need when they run, so that `rushes --help` and the other commands start quickly.
"""

from typing import Annotated

import typer

from rushes.cli.frame import AssetId, ExternalId, Json, ReasonCode, answer, command, connect
from rushes.cli.waiting import Wait, waited
from rushes.model.state import State
lazy from rushes.cli.display import show, show_list

app = typer.Typer()
Revision = Annotated[str | None, typer.Option(help="The revision that you saw. By default, the one in review.")]


@app.command()
@command
async def status(asset_id: AssetId, wait: Wait = None, as_json: Json = False) -> int:
    """Show an asset."""
    async with connect() as client:
        [asset], exit_status = await waited(client, [asset_id], wait)
    show(asset, as_json)
    return exit_status


@app.command("list")
@command
async def list_assets(
    state: Annotated[State | None, typer.Option()] = None,
    batch: str | None = None,
    external_id: ExternalId = None,
    search: Annotated[str | None, typer.Option(metavar="WORDS", help="In the title, or an id or a batch.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 100,
    as_json: Json = False,
) -> None:
    """List assets, the newest first."""
    assets = []
    async with connect() as client:
        async for asset in client.assets(state, batch=batch, external_id=external_id, search=search):
            assets.append(asset)
            if len(assets) == limit:
                break
    show_list(assets, as_json)


@app.command()
@command
async def approve(asset_id: AssetId, revision: Revision = None, as_json: Json = False) -> None:
    """Approve an asset that is in review, which publishes it."""
    async with connect() as client:
        show(await client.approve(asset_id, revision or (await client.get(asset_id)).revision or ""), as_json)


@app.command()
@command
async def reject(
    asset_id: AssetId,
    reason: Annotated[str, typer.Option()],
    reason_code: ReasonCode = "",
    revision: Revision = None,
    as_json: Json = False,
) -> None:
    """Reject an asset that is in review, which moves it to quarantine."""
    async with connect() as client:
        seen = revision or (await client.get(asset_id)).revision or ""
        show(await client.reject(asset_id, seen, reason, reason_code), as_json)


@app.command()
@command
async def cancel(asset_id: AssetId, as_json: Json = False) -> None:
    """Stop an asset that is under way. Its source is kept, unless it is an unfinished upload."""
    async with connect() as client:
        show(await client.cancel(asset_id), as_json)


@app.command()
@command
async def withdraw(asset_id: AssetId, as_json: Json = False) -> None:
    """Take a published asset down. Its source and renditions are kept."""
    async with connect() as client:
        show(await client.withdraw(asset_id), as_json)


@app.command()
@command
async def delete(asset_id: AssetId, as_json: Json = False) -> None:
    """Take an asset down, and erase its source and renditions for good."""
    async with connect() as client:
        await client.delete(asset_id)
    answer({"id": asset_id, "deleted": True}, [f"Deleted {asset_id}."], as_json)
