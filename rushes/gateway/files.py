"""Serving media: the public store to anyone, and a revision or a private stream to whoever holds a signed link."""

import re

from cachetools import LRUCache
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from rushes.gateway.console.media import admit
from rushes.gateway.previews import GROWING, WHILE_LIVE, is_growing
from rushes.gateway.service import Service
from rushes.media import aes
from rushes.model.asset import Asset
from rushes.model.errors import Code, RushesError
from rushes.model.ids import store_of
from rushes.model.revision import Revision
from rushes.model.state import State
from rushes.storage import layout, revisions
from rushes.storage.growing import Growing
from rushes.storage.headers import content_type, public_headers
from rushes.storage.source import Source
from rushes.storage.store import Headers, Missing, Store

_REVISIONS_KEPT = 16


def file_routes(service: Service) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    # A long title's list is megabytes, and never changes. By asset too, since a session can name any revision.
    recent = LRUCache[tuple[str, str], Revision](_REVISIONS_KEPT)
    # By sequence too, since a sweep in a later state erases files that it remembers.
    under_way = LRUCache[tuple[str, int], Growing](_REVISIONS_KEPT)

    @router.api_route("/media/{key:path}", methods=["GET", "HEAD"])
    async def published(key: str, request: Request) -> Response:
        stores = service.stores.named.get(store_of(key.partition("/")[0]), service.stores)
        return await _send(request, stores.public, key, headers=public_headers(key))

    @router.api_route("/play/{ticket}/{asset_id}/{name:path}", methods=["GET", "HEAD"])
    async def play(ticket: str, asset_id: str, name: str, request: Request) -> Response:
        service.previews.check_playback(asset_id, ticket)
        asset = await service.catalog.assets.get(asset_id)
        stores, key = service.stores.of(asset_id), f"{asset_id}/{name}"
        if not asset.live_revision:
            raise _no_such_file()
        headers = Headers(content_type(name), "private, no-cache" if "/" not in name else "private, max-age=60")
        if asset.playback == "signed":
            return await _send(request, stores.origins[layout.PROTECTED].store, key, headers=headers)
        if name != aes.KEY_NAME and not name.endswith(".m3u8"):
            return await _send(request, stores.public, key, headers=headers)
        try:
            if name == aes.KEY_NAME:
                return _unstored(await stores.private.get(layout.aes_key(asset_id)), name)
            folder = f"{service.stores.published_url(asset_id, service.url)}/{key.rpartition('/')[0]}"
            return _unstored(aes.segments_at(folder, (await stores.public.get(key)).decode()), name)
        except Missing:
            raise _no_such_file() from None

    @router.api_route("/preview/{asset_id}/{revision}/{ticket}/{name:path}", methods=["GET", "HEAD"])
    async def preview(asset_id: str, revision: str, ticket: str, name: str, request: Request) -> Response:
        await admit(service, request, asset_id, revision, ticket)
        if (asset := await service.catalog.assets.get(asset_id)).deleted or asset.state == State.WITHDRAWN:
            raise _no_such_file()
        if revision.endswith(WHILE_LIVE) and revision.removesuffix(WHILE_LIVE) != asset.live_revision:
            raise _no_such_file()
        private, revision = service.stores.of(asset_id).private, revision.removesuffix(WHILE_LIVE)
        if revision == GROWING:
            return await growing(asset, name, request)
        try:
            made = recent.get((asset_id, revision)) or await revisions.load(private, asset_id, revision)
        except Missing:
            raise _no_such_file() from None
        recent[asset_id, revision] = made
        if not (file := made.files.get(name)):
            raise _no_such_file()
        keys = file.key, f"{layout.quarantine(asset_id, revision)}/{name}"
        return await _send(request, private, *keys, headers=Headers(content_type(name), "private, max-age=3600"))

    async def growing(asset: Asset, name: str, request: Request) -> Response:
        # A player that began before the revision was ready plays on to the end.
        if not is_growing(asset) and asset.state != State.IN_REVIEW:
            raise _no_such_file()
        source = Source(service.stores.of(asset.id).private, asset.id, asset.intake.generation)
        if not (file := await under_way.setdefault((asset.id, asset.sequence), Growing(source, asset.id)).file(name)):
            raise _no_such_file()
        if isinstance(file, str):
            return _unstored(file, name)
        return await _send(request, source.store, file.key, headers=Headers(content_type(name), "no-store"))

    return router


def _no_such_file() -> RushesError:
    return RushesError(Code.NOT_FOUND, "There is no such file.")


def _unstored(body: bytes | str, name: str) -> Response:
    fields = {"Cache-Control": "no-store", "Access-Control-Allow-Origin": "*"}
    return Response(body, headers=fields, media_type=content_type(name))


async def _send(request: Request, store: Store, key: str, *others: str, headers: Headers) -> Response:
    try:
        size = await store.size(key)
    except Missing:
        if others:
            return await _send(request, store, *others, headers=headers)
        raise _no_such_file() from None
    fields = {
        "Content-Type": headers.content_type,
        "Cache-Control": headers.cache_control,
        "Accept-Ranges": "bytes",
        "Access-Control-Allow-Origin": "*",
        "X-Content-Type-Options": "nosniff",
    }
    start, end, status = 0, size, 200
    if wanted := re.fullmatch(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", request.headers.get("Range", "")):
        first, last, suffix = wanted.groups()
        start = max(0, size - int(suffix)) if suffix else int(first)
        end = min(size, int(last) + 1) if last else size
        if start >= end:
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        status, fields["Content-Range"] = 206, f"bytes {start}-{end - 1}/{size}"
    fields["Content-Length"] = str(end - start)
    if request.method == "HEAD":
        return Response(status_code=status, headers=fields)
    return StreamingResponse(store.read(key, start, end), status, fields)
