"""Uploads in REST: tus 1.0 with creation, expiration and termination, and the ways round the gateway."""

import base64
from contextlib import suppress
from email.utils import formatdate
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response

from rushes.gateway.bearer import IdempotencyKey, Uploader, Who
from rushes.gateway.service import Service
from rushes.model import limits
from rushes.model.base import parse
from rushes.model.errors import Code, RushesError
from rushes.model.replies import DirectUpload, Offset, Ticket
from rushes.model.requests import DirectRequest, NewAsset, TicketRequest
from rushes.storage import layout
from rushes.storage.store import Missing

VERSION = "1.0.0"
_BYTES = "application/offset+octet-stream"
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_BODY = {"requestBody": {"content": {_BYTES: _BINARY, "application/octet-stream": _BINARY}}}
_FIELDS = ("title", "profile", "priority", "sha256", "md5", "external_id", "batch", "store")
_SOURCE = "/assets/{asset_id}/source"


async def _same_version(tus_resumable: Annotated[str | None, Header()] = None) -> None:
    """A client that does not speak tus, such as curl, may leave the header out."""
    if tus_resumable not in (None, VERSION):
        raise HTTPException(412, f"Rushes speaks tus {VERSION}.", {"Tus-Version": VERSION})


def upload_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["uploads"])
    tus = [Depends(_same_version)]

    @router.options("/uploads", status_code=204)
    @router.options(_SOURCE, status_code=204, include_in_schema=False)
    async def describe_tus() -> Response:
        offer = {"Tus-Version": VERSION, "Tus-Extension": "creation,expiration,termination"}
        return Response(status_code=204, headers={**offer, "Tus-Max-Size": str(limits.SOURCE_BYTES)})

    @router.post("/uploads", status_code=201, dependencies=tus, response_class=Response)
    async def create_upload(
        caller: Who,
        upload_length: Annotated[int, Header(ge=0)],
        upload_metadata: Annotated[str, Header(max_length=2 * limits.METADATA_BYTES)] = "",
        key: IdempotencyKey = None,
    ) -> Response:
        if upload_length > limits.SOURCE_BYTES:
            raise HTTPException(413, f"The file is over {limits.SOURCE_BYTES // 2**40} TiB.")
        asset = await service.create(caller, _new_asset(upload_length, upload_metadata), key)
        if upload_metadata:  # tus wants it back as it was sent
            await service.stores.of(asset.id).private.put(layout.tus_metadata(asset.id), upload_metadata.encode())
        headers = _headers(await service.upload_offset(caller, asset.id))
        return Response(status_code=201, headers={**headers, "Location": f"{service.url}/v1/assets/{asset.id}/source"})

    @router.head(_SOURCE, dependencies=tus, response_class=Response)
    async def upload_offset(caller: Uploader, asset_id: str) -> Response:
        headers = _headers(await service.upload_offset(caller, asset_id))
        with suppress(Missing):
            sent = await service.stores.of(asset_id).private.get(layout.tus_metadata(asset_id))
            headers["Upload-Metadata"] = sent.decode()
        return Response(headers=headers)

    @router.patch(_SOURCE, status_code=204, dependencies=tus, openapi_extra=_BODY)
    async def upload(
        caller: Uploader, asset_id: str, request: Request, upload_offset: Annotated[int, Header(ge=0)] = 0
    ) -> Response:
        if "Tus-Resumable" in request.headers and request.headers.get("Content-Type") != _BYTES:
            raise HTTPException(415, f"Content-Type must be {_BYTES}.")
        reached = await service.upload(caller, asset_id, upload_offset, request.stream())
        return Response(status_code=204, headers=_headers(reached))

    @router.delete(_SOURCE, status_code=204, dependencies=tus)
    async def abandon_upload(caller: Uploader, asset_id: str) -> None:
        await service.abandon_upload(caller, asset_id)

    @router.put(f"{_SOURCE}/tail", status_code=204, openapi_extra=_BODY)
    async def upload_tail(caller: Uploader, asset_id: str, request: Request) -> None:
        await service.upload_tail(caller, asset_id, request.stream())

    @router.post(f"{_SOURCE}/direct")
    async def direct_upload(caller: Uploader, asset_id: str, body: DirectRequest | None = None) -> DirectUpload:
        return await service.direct_upload(caller, asset_id, body or DirectRequest())

    @router.post(f"{_SOURCE}/complete")
    async def complete_upload(caller: Uploader, asset_id: str) -> Offset:
        return await service.complete_upload(caller, asset_id)

    @router.post("/assets/{asset_id}/tickets", status_code=201)
    async def create_ticket(caller: Who, asset_id: str, body: TicketRequest | None = None) -> Ticket:
        return await service.ticket(caller, asset_id, body or TicketRequest())

    return router


def _headers(reached: Offset) -> dict[str, str]:
    expiry = {"Upload-Expires": formatdate(reached.expires_at.timestamp(), usegmt=True)} if reached.expires_at else {}
    return {
        "Upload-Offset": str(reached.offset),
        "Upload-Length": str(reached.size),
        "Cache-Control": "no-store",
    } | expiry


def _new_asset(size: int, header: str) -> NewAsset:
    """Names that are fields of an asset set those. The others become its metadata."""
    try:
        pairs = (pair.strip().partition(" ") for pair in header.encode("ascii").decode().split(",") if pair.strip())
        given = {name: base64.b64decode(value, validate=True).decode() for name, _, value in pairs}
    except ValueError:
        raise RushesError(Code.INVALID_REQUEST, "Upload-Metadata: each value must be UTF-8 in Base64.") from None
    fields = {name: given.pop(name) for name in _FIELDS if name in given}
    request = {"title": given.get("filename", ""), **fields, "size": size, "metadata": given}
    return parse(NewAsset, request, "Upload-Metadata")
