"""The commands that act on assets through the gateway.

They import what they need when they run, so that `rushes --help` and the other commands start quickly.
"""

import hashlib
import json
import os
import re
import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rushes.cli.frame import (
    FAILED,
    AssetId,
    ExternalId,
    Json,
    Md5,
    Meta,
    ProfileOption,
    ReasonCode,
    Sha256,
    SubtitleFiles,
    command,
    connect,
    metadata_from,
    moment,
)
from rushes.model.state import AT_REST, State

if TYPE_CHECKING:
    from rushes.client import AsyncClient
    from rushes.model.asset import Asset

app = typer.Typer()
Revision = Annotated[str | None, typer.Option(help="The revision that you saw. By default, the one in review.")]
Wait = Annotated[State | None, typer.Option(help="Wait for this state. Exit 1 if an asset stops short.")]
_WAY = [
    State.UPLOADING,
    State.INGESTING,
    State.TRANSCODING,
    State.IN_REVIEW,
    State.PUBLISHING,
    State.PUBLISHED,
]


async def _upload(client: "AsyncClient", asset_id: str, path: Path) -> None:
    from rushes.cli.display import upload_bar

    with upload_bar(path.name, path.stat().st_size) as on_bytes:
        await client.upload(asset_id, path, on_bytes)


def _reached(state: State, wanted: State | None) -> bool:
    # A state that lasts a moment can be over between two looks.
    return wanted in (None, state) or (state in _WAY and wanted in _WAY[: _WAY.index(state)])


async def waited(client: "AsyncClient", ids: list[str], wanted: State | None) -> tuple[list["Asset"], int]:
    """The assets, each when it has reached the state or stopped short, and the exit status."""
    from rushes.cli.display import follow

    def over(asset: "Asset") -> bool:
        return _reached(asset.state, wanted) or asset.state in AT_REST | {State.SUSPENDED}

    assets = [await follow(partial(client.get, asset_id), over) for asset_id in ids]
    return assets, 0 if all(_reached(asset.state, wanted) for asset in assets) else FAILED


@app.command()
@command
async def submit(
    sources: Annotated[list[str], typer.Argument(metavar="FILE|FOLDER|URL...")],
    profile: ProfileOption = "default",
    sha256: Sha256 = None,
    md5: Md5 = None,
    priority: Annotated[int, typer.Option(min=1, max=5, help="1 goes first; 5 is idle work.")] = 3,
    title: Annotated[str, typer.Option(help="By default, the file's name.")] = "",
    subtitles: SubtitleFiles = None,
    batch: Annotated[str | None, typer.Option(help="By default, a folder's name.")] = None,
    store: Annotated[str | None, typer.Option(help="One of the tenant's named stores.")] = None,
    external_id: ExternalId = None,
    meta: Meta = None,
    release_at: Annotated[str | None, typer.Option(metavar="TIME", help="Publish no sooner than this.")] = None,
    review: Annotated[str | None, typer.Option(metavar="after|before|none", help="For admins only.")] = None,
    wait: Wait = None,
    as_json: Json = False,
) -> int:
    """Start an asset for each file or URL. A folder becomes a batch, and submitting it again adds what is missing."""
    from rushes.cli.display import show, show_list
    from rushes.cli.sources import checksums_beside, files_in, local_file, new_asset

    folders = [Path(source) for source in sources if Path(source).is_dir()]
    if (len(sources) > 1 or folders) and (sha256 or md5 or subtitles):
        raise typer.BadParameter("a checksum or subtitles belong to a single source")
    if folders and not batch:
        batch = re.sub(r"[^\w .:@+-]", "_", folders[0].resolve().name).lstrip(" .:@+-")[:200] or "batch"
    common = {"priority": priority, "batch": batch, "store": store, "metadata": metadata_from(meta)}
    common |= {"external_id": external_id, "sha256": sha256, "md5": md5}
    common |= {"release_at": moment(release_at).isoformat() if release_at else None, "review": review}
    jobs: list[tuple[str, dict[str, str], str | None]] = []
    for source in sources:
        if (folder := Path(source)) not in folders:
            jobs.append((source, {}, None))
            continue
        for file in files_in(folder):
            identity = f"{batch}/{file.relative_to(folder)}/{file.stat().st_size}/{file.stat().st_mtime_ns}"
            jobs.append((str(file), checksums_beside(file), hashlib.sha256(os.fsencode(identity)).hexdigest()))
    requests = [new_asset(source, profile, subtitles, title, **common | sums) for source, sums, _ in jobs]
    ids = []
    async with connect() as client:
        for (source, _, key), request in zip(jobs, requests, strict=True):
            asset = await client.create(request, key)
            if asset.state == State.UPLOADING and (path := local_file(source)):
                await _upload(client, asset.id, path)
            ids.append(asset.id)
        assets, exit_status = await waited(client, ids, wait)
    if folders and not wait:
        print(f"Follow them with: rushes batch status {shlex.quote(str(batch))}", file=sys.stderr)
    show(assets[0], as_json) if len(assets) == 1 and not folders else show_list(assets, as_json)
    return exit_status


@app.command()
@command
async def status(asset_id: AssetId, wait: Wait = None, as_json: Json = False) -> int:
    """Show an asset."""
    from rushes.cli.display import show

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
    limit: Annotated[int, typer.Option(min=1)] = 100,
    as_json: Json = False,
) -> None:
    """List assets, the newest first."""
    from rushes.cli.display import show_list

    assets = []
    async with connect() as client:
        async for asset in client.assets(state, batch=batch, external_id=external_id):
            assets.append(asset)
            if len(assets) == limit:
                break
    show_list(assets, as_json)


@app.command()
@command
async def approve(asset_id: AssetId, revision: Revision = None, as_json: Json = False) -> None:
    """Approve an asset that is in review, which publishes it."""
    from rushes.cli.display import show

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
    from rushes.cli.display import show

    async with connect() as client:
        seen = revision or (await client.get(asset_id)).revision or ""
        show(await client.reject(asset_id, seen, reason, reason_code), as_json)


@app.command()
@command
async def cancel(asset_id: AssetId, as_json: Json = False) -> None:
    """Stop an asset that is under way. Its source is kept."""
    from rushes.cli.display import show

    async with connect() as client:
        show(await client.cancel(asset_id), as_json)


@app.command()
@command
async def retry(
    asset_id: AssetId,
    source: Annotated[
        str | None,
        typer.Option("--url", "--file", metavar="URL|FILE", help="Take the source from here instead."),
    ] = None,
    sha256: Sha256 = None,
    md5: Md5 = None,
    as_json: Json = False,
) -> None:
    """Resume a suspended asset, keeping all finished work."""
    from rushes.cli.display import show
    from rushes.cli.sources import local_file, source_fields
    from rushes.model.base import parse
    from rushes.model.requests import SourceRequest

    fields = {**(source_fields(source) if source else {}), "sha256": sha256, "md5": md5}
    async with connect() as client:
        asset = await client.retry(asset_id, parse(SourceRequest, fields, "arguments"))
        if source and (path := local_file(source)):
            await _upload(client, asset_id, path)
            asset = await client.get(asset_id)
    show(asset, as_json)


@app.command()
@command
async def withdraw(asset_id: AssetId, as_json: Json = False) -> None:
    """Take a published asset down. Its source and renditions are kept."""
    from rushes.cli.display import show

    async with connect() as client:
        show(await client.withdraw(asset_id), as_json)


@app.command()
@command
async def delete(asset_id: AssetId, as_json: Json = False) -> None:
    """Take an asset down, and erase its source and renditions for good."""
    async with connect() as client:
        await client.delete(asset_id)
    print(json.dumps({"id": asset_id, "deleted": True}) if as_json else f"Deleted {asset_id}.")
