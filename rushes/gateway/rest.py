"""The REST face of the service."""

from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from rushes.gateway.files import file_routes
from rushes.gateway.problems import answer_with_problems
from rushes.gateway.service import Service
from rushes.model.asset import Asset, Event, Page
from rushes.model.caller import Caller
from rushes.model.errors import Code, RushesError
from rushes.model.requests import NewAsset, SourceRequest, Verdict
from rushes.model.state import State

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def create_app(service: Service) -> FastAPI:
    # The stock documentation pages load their scripts from a CDN.
    app = FastAPI(title="Rushes", version=version("rushes"), docs_url=None, redoc_url=None)
    answer_with_problems(app)
    app.include_router(_asset_routes(service))
    app.include_router(file_routes(service))
    return app


def _asset_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1/assets")

    async def authenticate(bearer: Bearer) -> Caller:
        if not bearer:
            raise RushesError(Code.UNAUTHENTICATED)
        return await service.catalog.keys.caller(bearer.credentials)

    Who = Annotated[Caller, Depends(authenticate)]

    @router.post("", status_code=201)
    async def create(caller: Who, body: NewAsset) -> Asset:
        return await service.create(caller, body)

    @router.get("")
    async def list_assets(
        caller: Who,
        state: State | None = None,
        cursor: Annotated[str | None, Query(pattern="^[0-9a-f]+$")] = None,
        limit: Annotated[int, Query(ge=1, le=500)] = 50,
    ) -> Page:
        return await service.list(caller, state, cursor, limit)

    @router.get("/{asset_id}")
    async def get(caller: Who, asset_id: str) -> Asset:
        return await service.get(caller, asset_id)

    @router.get("/{asset_id}/events")
    async def events(caller: Who, asset_id: str) -> tuple[Event, ...]:
        return await service.events(caller, asset_id)

    @router.head("/{asset_id}/source")
    async def upload_offset(caller: Who, asset_id: str) -> Response:
        offset, size = await service.uploaded_bytes(caller, asset_id)
        return Response(headers={"Upload-Offset": str(offset), "Upload-Length": str(size)})

    @router.patch("/{asset_id}/source", status_code=204)
    async def upload(
        caller: Who, asset_id: str, request: Request, upload_offset: Annotated[int, Header(ge=0)] = 0
    ) -> Response:
        offset = await service.upload(caller, asset_id, upload_offset, request.stream())
        return Response(status_code=204, headers={"Upload-Offset": str(offset)})

    @router.post("/{asset_id}/approve")
    async def approve(caller: Who, asset_id: str, body: Verdict) -> Asset:
        return await service.decide(caller, asset_id, True, body)

    @router.post("/{asset_id}/reject")
    async def reject(caller: Who, asset_id: str, body: Verdict) -> Asset:
        return await service.decide(caller, asset_id, False, body)

    @router.post("/{asset_id}/cancel")
    async def cancel(caller: Who, asset_id: str) -> Asset:
        return await service.cancel(caller, asset_id)

    @router.post("/{asset_id}/retry")
    async def retry(caller: Who, asset_id: str, body: SourceRequest | None = None) -> Asset:
        return await service.retry(caller, asset_id, body or SourceRequest())

    return router
