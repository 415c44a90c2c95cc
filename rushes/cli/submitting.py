"""The commands that give an asset its source."""

import hashlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from rushes.cli.frame import (
    FAILED,
    AssetId,
    ExternalId,
    Json,
    Md5,
    Meta,
    Priority,
    ProfileOption,
    Sha256,
    StoreName,
    SubtitleFiles,
    command,
    connect,
    metadata_from,
    moment,
    printable,
)
from rushes.cli.waiting import Wait, waited
from rushes.model.state import State
lazy from rushes.cli.display import show, show_list, upload_bar
lazy from rushes.cli.folders import read_folder
lazy from rushes.cli.sources import local_file, new_asset, source_fields
lazy from rushes.client import AsyncClient
lazy from rushes.model.base import parse
lazy from rushes.model.errors import Code, RushesError
lazy from rushes.model.requests import SourceRequest

app = typer.Typer()


async def _upload(client: AsyncClient, asset_id: str, path: Path) -> None:
    with upload_bar(path.name, path.stat().st_size) as on_bytes:
        await client.upload(asset_id, path, on_bytes)


@app.command()
@command
async def submit(
    sources: Annotated[list[str], typer.Argument(metavar="FILE|FOLDER|URL...")],
    profile: ProfileOption = "default",
    sha256: Sha256 = None,
    md5: Md5 = None,
    priority: Priority = 3,
    title: Annotated[str, typer.Option(help="By default, the file's name.")] = "",
    subtitles: SubtitleFiles = None,
    batch: Annotated[str | None, typer.Option(help="By default, a folder's name.")] = None,
    store: StoreName = None,
    external_id: ExternalId = None,
    meta: Meta = None,
    release_at: Annotated[str | None, typer.Option(metavar="TIME", help="Publish no sooner than this.")] = None,
    review: Annotated[str | None, typer.Option(metavar="after|before|none", help="For admins only.")] = None,
    wait: Wait = None,
    as_json: Json = False,
) -> int:
    """Start an asset for each file or URL. A folder becomes a batch, and submitting it again adds what is missing."""
    folders = [Path(source) for source in sources if Path(source).is_dir()]
    if (len(sources) > 1 or folders) and (sha256 or md5 or subtitles):
        raise typer.BadParameter("a checksum or subtitles belong to a single source")
    if folders and not batch:
        batch = re.sub(r"[^\w .:@+-]", "_", folders[0].resolve().name).lstrip(" .:@+-")[:200] or "batch"
    common = {"priority": priority, "batch": batch, "store": store, "metadata": metadata_from(meta)}
    common |= {"external_id": external_id, "sha256": sha256, "md5": md5}
    common |= {"release_at": moment(release_at).isoformat() if release_at else None, "review": review}
    jobs = []  # each source, its request and its idempotency key
    for source in sources:
        if (folder := Path(source)) not in folders:
            jobs.append((source, new_asset(source, profile, subtitles, title, **common), ""))
            continue
        files, notes = read_folder(folder)
        for note in notes:
            print(printable(note), file=sys.stderr)
        for file, beside in files.items():
            identity = f"{batch}/{file.relative_to(folder)}/{file.stat().st_size}/{file.stat().st_mtime_ns}"
            request = new_asset(str(file), profile, beside.subtitles, title, **common | beside.checksums)
            jobs.append((str(file), request, hashlib.sha256(os.fsencode(identity)).hexdigest()))
    ids = []
    async with connect() as client:
        for source, request, key in jobs:
            try:
                asset = await client.create(request, key or None)
            except RushesError as error:
                if not key or error.code not in (Code.KEY_REUSED, Code.BAD_SUBTITLES):
                    raise
                reused = "It is in this batch with other options, checksums or subtitles. Use another --batch."
                cause = reused if error.code == Code.KEY_REUSED else error.message
                print(printable(f"{source} is left out. {cause}"), file=sys.stderr)
                continue
            if asset.state == State.UPLOADING and (path := local_file(source)):
                await _upload(client, asset.id, path)
            ids.append(asset.id)
        assets, exit_status = await waited(client, ids, wait)
    if folders and not wait:
        print(f"Follow them with: rushes batch status {shlex.quote(str(batch))}", file=sys.stderr)
    show(assets[0], as_json) if len(assets) == 1 and not folders else show_list(assets, as_json)
    return exit_status if len(ids) == len(jobs) else FAILED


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
    fields = {**(source_fields(source) if source else {}), "sha256": sha256, "md5": md5}
    async with connect() as client:
        asset = await client.retry(asset_id, parse(SourceRequest, fields, "arguments"))
        if source and (path := local_file(source)):
            await _upload(client, asset_id, path)
            asset = await client.get(asset_id)
    show(asset, as_json)
