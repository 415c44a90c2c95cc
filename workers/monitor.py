"""The port that RUSHES_MONITOR names: metrics, health and readiness, apart from the API and with no token."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    REGISTRY,
    CollectorRegistry,
    disable_created_metrics,
    generate_latest,
)

from rushes.settings import Address
from workers.roles import listen
from workers.supervisor import Supervisor


@asynccontextmanager
async def monitor(
    address: Address,
    readiness: Callable[[], Awaitable[dict[str, bool]]],
    gauges: Callable[[], Awaitable[CollectorRegistry]] | None = None,
    supervisor: Supervisor | None = None,
    routes: Iterable[web.RouteDef] = (),
) -> AsyncIterator[None]:
    async def healthz(request: web.Request) -> web.Response:
        return web.json_response({})  # the answer comes from the event loop that does the work

    async def readyz(request: web.Request) -> web.Response:
        found = await readiness()
        return web.json_response(found, status=200 if all(found.values()) else 503)

    async def metrics(request: web.Request) -> web.Response:
        body = generate_latest(REGISTRY) + (generate_latest(await gauges()) if gauges else b"")
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def targets(request: web.Request) -> web.Response:
        """Prometheus's HTTP discovery, of the workers that this process has started."""
        ports = supervisor.monitor_ports() if supervisor else []
        return web.json_response([{"targets": [f"{request.url.host_subcomponent}:{port}" for port in ports]}])

    disable_created_metrics()  # type: ignore[no-untyped-call]
    app = web.Application()
    app.add_routes([*(web.get(f"/{page.__name__}", page) for page in (healthz, readyz, metrics, targets)), *routes])
    with listen(*address, "RUSHES_MONITOR") as listener:
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            await runner.cleanup()
