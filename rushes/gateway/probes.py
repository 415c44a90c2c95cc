"""Health and readiness on the API's own port, where a load balancer looks."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from rushes.catalog.catalog import Catalog
from rushes.telemetry.health import gateway_readiness


def probe_routes(catalog: Catalog) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/healthz")
    async def healthz() -> JSONResponse:
        return JSONResponse({})

    @router.get("/readyz")
    async def readyz() -> JSONResponse:
        found = await gateway_readiness(catalog)
        return JSONResponse(found, 200 if all(found.values()) else 503)

    return router
