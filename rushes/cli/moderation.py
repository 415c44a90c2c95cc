"""The commands of the review and publishing policies."""

from typing import Annotated

import typer
lazy import yaml

from rushes.cli.frame import AssetId, Json, Reason, ReasonCode, answer, command, connect, moment
lazy from rushes.cli.display import show

app = typer.Typer()


@app.command()
@command
async def reopen(asset_id: AssetId, reason: Reason = "", as_json: Json = False) -> None:
    """Send a rejected, withdrawn or reported asset back to review."""
    async with connect() as client:
        show(await client.reopen(asset_id, reason), as_json)


@app.command()
@command
async def report(asset_id: AssetId, reason: Reason = "", reason_code: ReasonCode = "", as_json: Json = False) -> None:
    """Flag a published asset, so that a reviewer can reopen it."""
    async with connect() as client:
        show(await client.report(asset_id, reason, reason_code), as_json)


@app.command()
@command
async def hold(
    asset_id: AssetId,
    reason: Reason = "",
    lift: Annotated[bool, typer.Option("--lift", help="End the hold.")] = False,
    as_json: Json = False,
) -> None:
    """Put an asset under a legal hold, which blocks every erasure."""
    async with connect() as client:
        show(await (client.lift_hold(asset_id) if lift else client.hold(asset_id, reason)), as_json)


@app.command()
@command
async def schedule(
    asset_id: AssetId, when: Annotated[str, typer.Argument(metavar="TIME|now")], as_json: Json = False
) -> None:
    """Set the time before which an asset is not published. With no offset, it is local time."""
    async with connect() as client:
        show(await client.schedule(asset_id, None if when == "now" else moment(when)), as_json)


@app.command()
@command
async def playback(asset_id: AssetId, seconds: int | None = None, as_json: Json = False) -> None:
    """Make expiring URLs for an asset that is published for private playback."""
    async with connect() as client:
        signed = await client.playback(asset_id, seconds)
    rows = {**signed.urls, "expires": signed.expires_at.isoformat()}
    answer(signed, (f"{name:<11}{url}" for name, url in rows.items()), as_json)


@app.command()
@command
async def policy(
    asset_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    profile: str = "default",
    as_json: Json = False,
) -> None:
    """Show an asset's policy, or the one that a new asset would get."""
    async with connect() as client:
        found = await client.policy(asset_id, profile)
    answer(found, yaml.safe_dump(found.model_dump(mode="json"), sort_keys=False).splitlines(), as_json)
