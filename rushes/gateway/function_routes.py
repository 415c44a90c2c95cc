"""The REST routes of functions and their findings."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rushes.gateway.bearer import Who
from rushes.gateway.service import Service
from rushes.model.function import CallRequest, Findings, FindingsQuery, Outcome, Signature

_BYTES = "application/octet-stream"  # never a type that a browser would run


def function_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["functions"])

    @router.get("/functions")
    async def list_functions(caller: Who) -> list[Signature]:
        return await service.list_functions(caller)

    @router.post("/functions/{function}/calls")
    async def call_function(caller: Who, function: str, body: CallRequest | None = None) -> Outcome:
        return await service.call_function(caller, function, body or CallRequest())

    @router.get("/assets/{asset_id}/findings")
    async def list_findings(caller: Who, asset_id: str, query: Annotated[FindingsQuery, Query()]) -> Findings:
        return await service.findings(caller, asset_id, query)

    @router.get("/assets/{asset_id}/files/{name}", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
    async def get_function_file(caller: Who, asset_id: str, name: str) -> Response:
        fields = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
        return Response(await service.function_file(caller, asset_id, name), headers=fields, media_type=_BYTES)

    return router
