"""The commands that record a live stream."""

from typing import Annotated, Any

import typer

from rushes.cli.frame import (
    AssetId,
    ExternalId,
    Json,
    Meta,
    Priority,
    ProfileOption,
    StoreName,
    command,
    connect,
    metadata_from,
    printable,
)
from rushes.cli.waiting import Wait, waited
lazy from rushes.cli.display import show
lazy from rushes.cli.sources import profile_choice

app = typer.Typer()


@app.command()
@command
async def record(
    url: Annotated[str, typer.Argument(metavar="URL", help="rtmp://, rtmps://, srt://, or an HLS playlist.")],
    seconds: Annotated[float | None, typer.Option(help="Stop when so much has been recorded.")] = None,
    wait_seconds: Annotated[float, typer.Option(help="How long to wait for it to begin, or to come back.")] = 60,
    title: str = "",
    profile: ProfileOption = "default",
    priority: Priority = 3,
    store: StoreName = None,
    external_id: ExternalId = None,
    meta: Meta = None,
    wait: Wait = None,
    as_json: Json = False,
) -> int:
    """Start an asset from a live stream. A worker records it until `rushes stop`, the limit or the stream's end."""
    fields: dict[str, Any] = {"title": printable(title), "profile": profile_choice(profile), "priority": priority}
    fields |= {"store": store, "external_id": external_id, "metadata": metadata_from(meta)}
    async with connect() as client:
        started = await client.record(url, seconds, wait_seconds, **fields)
        typer.echo(f"End the recording with: rushes stop {started.id}", err=True)
        [asset], exit_status = await waited(client, [started.id], wait)
    show(asset, as_json)
    return exit_status


@app.command()
@command
async def stop(asset_id: AssetId, wait: Wait = None, as_json: Json = False) -> int:
    """End a recording, which then goes on to transcoding and review."""
    async with connect() as client:
        await client.stop(asset_id)
        [asset], exit_status = await waited(client, [asset_id], wait)
    show(asset, as_json)
    return exit_status
