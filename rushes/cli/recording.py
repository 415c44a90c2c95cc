"""The commands that record a live stream."""

from typing import Annotated

import typer

from rushes.cli.assets import Wait, waited
from rushes.cli.frame import AssetId, ExternalId, Json, Meta, ProfileOption, command, connect, metadata_from, printable

app = typer.Typer()


@app.command()
@command
async def record(
    url: Annotated[str, typer.Argument(metavar="URL", help="rtmp://, rtmps://, srt://, or an HLS playlist.")],
    seconds: Annotated[float | None, typer.Option(help="Stop when so much has been recorded.")] = None,
    wait_seconds: Annotated[float, typer.Option(help="How long to wait for it to begin, or to come back.")] = 60,
    title: str = "",
    profile: ProfileOption = "default",
    priority: Annotated[int, typer.Option(min=1, max=5, help="1 goes first; 5 is idle work.")] = 3,
    store: Annotated[str | None, typer.Option(help="One of the tenant's named stores.")] = None,
    external_id: ExternalId = None,
    meta: Meta = None,
    wait: Wait = None,
    as_json: Json = False,
) -> int:
    """Start an asset from a live stream. A worker records it until `rushes stop`, the limit or the stream's end."""
    from rushes.cli.display import show
    from rushes.cli.sources import profile_choice

    fields = {"title": printable(title), "profile": profile_choice(profile), "priority": priority, "store": store}
    fields |= {"external_id": external_id, "metadata": metadata_from(meta)}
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
    from rushes.cli.display import show

    async with connect() as client:
        await client.stop(asset_id)
        [asset], exit_status = await waited(client, [asset_id], wait)
    show(asset, as_json)
    return exit_status
