"""The console's HTTP face. Its routes under /console/api serve its own pages, and can change with them."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Response
from fastapi.responses import RedirectResponse
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles

from rushes.gateway.bearer import Who
from rushes.gateway.console.desk import Desk
from rushes.gateway.console.settings import load_console_settings
from rushes.gateway.console.signin import sign_in_routes
from rushes.gateway.service import Service
from rushes.model import limits
from rushes.model.console import Decisions, Inspection, ReviewQueue, Run, Waiting
from rushes.model.replies import Outcomes


def add_console(app: FastAPI, service: Service) -> None:
    settings = load_console_settings()
    desk = Desk(service, settings)
    for routes in (sign_in_routes(service, settings), _desk_routes(desk)):
        app.include_router(routes, prefix="/console", include_in_schema=False)
    app.mount("/console", GZipMiddleware(StaticFiles(directory=Path(__file__).with_name("static"), html=True)))

    @app.get("/", include_in_schema=False)
    @app.get("/console", include_in_schema=False)
    async def front_door() -> Response:
        return RedirectResponse("/console/")


def _desk_routes(desk: Desk) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/queue")
    async def queue(caller: Who, limit: Annotated[int, Query(ge=1, le=limits.BULK_ITEMS)] = 100) -> ReviewQueue:
        return await desk.queue(caller, limit)

    @router.put("/assets/{asset_id}/claim")
    async def claim(caller: Who, asset_id: str) -> Waiting:
        return await desk.claim(caller, asset_id)

    @router.delete("/assets/{asset_id}/claim", status_code=204)
    async def release(caller: Who, asset_id: str) -> None:
        await desk.release(caller, asset_id)

    @router.post("/decisions")
    async def decide(caller: Who, body: Decisions) -> Outcomes:
        return await desk.decide(caller, body)

    @router.get("/assets/{asset_id}/inspection")
    async def inspect(caller: Who, asset_id: str) -> Inspection:
        return await desk.inspect(caller, asset_id)

    @router.get("/assets/{asset_id}/run")
    async def run(caller: Who, asset_id: str) -> Run:
        return await desk.run(caller, asset_id)

    return router
