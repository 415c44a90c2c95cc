"""The REST face of the service."""

from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi import Query as InQuery
from fastapi.sse import EventSourceResponse, ServerSentEvent

from rushes.gateway.bearer import IdempotencyKey, Who
from rushes.gateway.console.routes import add_console
from rushes.gateway.edge import Edge
from rushes.gateway.files import file_routes
from rushes.gateway.flow_routes import flow_routes
from rushes.gateway.function_routes import function_routes
from rushes.gateway.moderation_routes import moderation_routes
from rushes.gateway.probes import probe_routes
from rushes.gateway.problems import DOCUMENTED, answer_with_problems
from rushes.gateway.service import Service
from rushes.gateway.tus import upload_routes
from rushes.model import requests
from rushes.model.asset import Asset, Event, Page, Problem
from rushes.model.caller import Key
from rushes.model.errors import RushesError
from rushes.model.fleet import Fleet
from rushes.model.replies import Batch, Deliveries, Delivery, Outcomes, Usage, Webhook
from rushes.telemetry.requests import RequestMetrics, untraced

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_PICTURE = {"requestBody": {"required": True, "content": {"image/jpeg": _BINARY, "image/png": _BINARY}}}


def create_app(service: Service) -> FastAPI:
    # The stock documentation pages load their scripts from a CDN.
    app = FastAPI(
        title="Rushes",
        version=version("rushes"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"exclude": untraced, "operation_spans": False},
    )
    app.state.access = service.access
    for routes in (
        _asset_routes,
        _command_routes,
        moderation_routes,
        flow_routes,
        function_routes,
        upload_routes,
        _bulk_routes,
        _admin_routes,
    ):
        app.include_router(routes(service), prefix="/v1", responses=DOCUMENTED)
    app.include_router(file_routes(service))
    app.include_router(probe_routes(service.catalog))
    add_console(app, service)
    app.add_middleware(RequestMetrics)
    app.add_middleware(Edge, origins=service.settings.allow_origins)
    answer_with_problems(app)
    return app


def _asset_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/assets", tags=["assets"])

    @router.post("", status_code=201)
    async def create_asset(caller: Who, body: requests.NewAsset, key: IdempotencyKey = None) -> Asset:
        return await service.create(caller, body, key)

    @router.get("")
    async def list_assets(caller: Who, query: Annotated[requests.Query, InQuery()]) -> Page:
        return await service.page(caller, query)

    @router.get("/{asset_id}")
    async def get_asset(caller: Who, asset_id: str) -> Asset:
        return await service.get(caller, asset_id)

    @router.get("/{asset_id}/events")
    async def list_events(caller: Who, asset_id: str) -> tuple[Event, ...]:
        return await service.events(caller, asset_id)

    # As a dependency, `get_asset` refuses before the stream has begun.
    @router.get("/{asset_id}/progress", response_class=EventSourceResponse, dependencies=[Depends(get_asset)])
    async def follow_asset(caller: Who, asset_id: str) -> AsyncIterator[ServerSentEvent]:
        try:
            async for asset in service.follow(caller, asset_id):
                yield ServerSentEvent(event="asset", raw_data=asset.model_dump_json())
        except RushesError as error:
            yield ServerSentEvent(event="problem", data=Problem(code=error.code, message=error.message))

    @router.patch("/{asset_id}")
    async def update_asset(caller: Who, asset_id: str, body: requests.Changes) -> Asset:
        return await service.update(caller, asset_id, body)

    @router.delete("/{asset_id}", status_code=204)
    async def delete_asset(caller: Who, asset_id: str) -> None:
        await service.delete(caller, asset_id)

    return router


def _command_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/assets/{asset_id}", tags=["assets"])

    @router.post("/approve")
    async def approve(caller: Who, asset_id: str, body: requests.Verdict) -> Asset:
        return await service.decide(caller, asset_id, True, body)

    @router.post("/reject")
    async def reject(caller: Who, asset_id: str, body: requests.Verdict) -> Asset:
        return await service.decide(caller, asset_id, False, body)

    @router.post("/cancel")
    async def cancel(caller: Who, asset_id: str) -> Asset:
        return await service.cancel(caller, asset_id)

    @router.post("/stop")
    async def stop_recording(caller: Who, asset_id: str) -> Asset:
        return await service.stop(caller, asset_id)

    @router.post("/retry")
    async def retry(caller: Who, asset_id: str, body: requests.SourceRequest | None = None) -> Asset:
        return await service.retry(caller, asset_id, body or requests.SourceRequest())

    @router.post("/withdraw")
    async def withdraw(caller: Who, asset_id: str) -> Asset:
        return await service.withdraw(caller, asset_id)

    @router.post("/reencode")
    async def reencode(caller: Who, asset_id: str, body: requests.Reencode) -> Asset:
        return await service.reencode(caller, asset_id, body)

    @router.put("/caption")
    async def replace_caption(caller: Who, asset_id: str, body: requests.Subtitles) -> Asset:
        return await service.replace_caption(caller, asset_id, body)

    @router.put("/poster", openapi_extra=_PICTURE)
    async def replace_poster(caller: Who, asset_id: str, request: Request) -> Asset:
        return await service.replace_poster(caller, asset_id, await request.body())

    return router


def _bulk_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["many assets"])

    @router.get("/batches/{name}")
    async def get_batch(caller: Who, name: requests.BatchName) -> Batch:
        return await service.batch(caller, name)

    @router.post("/batches/{name}/approve")
    async def approve_batch(caller: Who, name: requests.BatchName, body: requests.Approvals) -> Outcomes:
        return await service.approve_batch(caller, name, body)

    @router.post("/retries")
    async def retry_matching(caller: Who, body: requests.Selection) -> Outcomes:
        return await service.retry_matching(caller, body)

    @router.post("/watches/{name}/events", status_code=204)
    async def notify_watch(caller: Who, name: str) -> None:
        await service.notify_watch(caller, name)

    @router.get("/usage")
    async def get_usage(caller: Who) -> Usage:
        return await service.usage(caller)

    @router.get("/fleet")
    async def get_fleet(caller: Who) -> Fleet:
        return await service.fleet(caller)

    return router


def _admin_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["keys and webhooks"])

    @router.post("/keys", status_code=201)
    async def create_key(caller: Who, body: requests.NewKey) -> Key:
        return await service.create_key(caller, body)

    @router.get("/keys")
    async def list_keys(caller: Who) -> list[Key]:
        return await service.keys(caller)

    @router.delete("/keys/{key_id}")
    async def revoke_key(caller: Who, key_id: str) -> Key:
        return await service.revoke_key(caller, key_id)

    @router.post("/webhooks", status_code=201)
    async def create_webhook(caller: Who, body: requests.NewWebhook) -> Webhook:
        return await service.create_webhook(caller, body)

    @router.get("/webhooks")
    async def list_webhooks(caller: Who) -> list[Webhook]:
        return await service.webhooks(caller)

    @router.delete("/webhooks/{webhook_id}", status_code=204)
    async def delete_webhook(caller: Who, webhook_id: str) -> None:
        await service.delete_webhook(caller, webhook_id)

    @router.get("/webhooks/{webhook_id}/deliveries")
    async def list_deliveries(
        caller: Who,
        webhook_id: str,
        status: Literal["pending", "delivered", "failed"] | None = None,
        cursor: requests.Cursor | None = None,
    ) -> Deliveries:
        return await service.deliveries(caller, webhook_id, status, cursor)

    @router.post("/webhooks/{webhook_id}/deliveries/{delivery_id}/resend")
    async def resend(caller: Who, webhook_id: str, delivery_id: str) -> Delivery:
        return await service.resend(caller, webhook_id, delivery_id)

    return router
