"""The commands that change an asset."""

from pathlib import Path
from typing import Annotated

import typer

from rushes.cli.frame import AssetId, ExternalId, Json, Meta, ProfileOption, command, connect, metadata_from
lazy from rushes.cli.display import show
lazy from rushes.cli.sources import profile_choice, read_subtitles
lazy from rushes.model.base import parse
lazy from rushes.model.requests import Changes, Subtitles

app = typer.Typer()
File = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


@app.command()
@command
async def update(
    asset_id: AssetId,
    priority: Annotated[int | None, typer.Option(min=1, max=5, help="Also moves work that is already queued.")] = None,
    title: str | None = None,
    external_id: ExternalId = None,
    meta: Meta = None,
    as_json: Json = False,
) -> None:
    """Change an asset's priority, title or own id, or replace its metadata."""
    fields = {"priority": priority, "title": title, "external_id": external_id, "metadata": metadata_from(meta) or None}
    async with connect() as client:
        show(await client.update(asset_id, parse(Changes, fields, "arguments")), as_json)


@app.command()
@command
async def reencode(asset_id: AssetId, profile: ProfileOption, as_json: Json = False) -> None:
    """Make a new revision with another profile. The published one is served meanwhile."""
    async with connect() as client:
        show(await client.reencode(asset_id, profile_choice(profile)), as_json)


@app.command()
@command
async def caption(asset_id: AssetId, file: File, as_json: Json = False) -> None:
    """Add or replace the subtitles in the language that the file's name gives: talk.en.srt."""
    async with connect() as client:
        show(await client.replace_caption(asset_id, parse(Subtitles, read_subtitles(file), file.name)), as_json)


@app.command()
@command
async def poster(asset_id: AssetId, file: File, as_json: Json = False) -> None:
    """Replace the poster with a JPEG or PNG picture."""
    async with connect() as client:
        show(await client.replace_poster(asset_id, file.read_bytes()), as_json)
