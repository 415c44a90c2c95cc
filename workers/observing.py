"""Turns on traces and the monitor's port for a role. What is not asked for is not imported."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial

from temporalio.client import Client
from temporalio.plugin import SimplePlugin

from rushes.fleet import capacity
from rushes.gateway.service import Service
from rushes.model.pools import encodes
from rushes.settings import Settings
from rushes.telemetry.health import gateway_readiness, temporal_check, tried
from workers.supervisor import Supervisor
lazy from rushes.telemetry.overview import overview
lazy from rushes.telemetry.steps import StepMetrics
lazy from rushes.telemetry.tracing import start_tracing
lazy from workers.monitor import monitor


def traced(client: Client, role: str) -> Client:
    """Workers take over the interceptors and plugins of their client."""
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return client
    config = client.config()
    config["interceptors"] = [start_tracing(role)]
    return Client(**config)


def monitored_gateway(service: Service, supervisor: Supervisor | None = None) -> AbstractAsyncContextManager[None]:
    if not service.settings.monitor:
        return nullcontext()
    gauges = partial(overview, service.runs.client, service.catalog, service.config)
    return monitor(service.settings.monitor, partial(gateway_readiness, service.catalog), gauges, supervisor)


@asynccontextmanager
async def monitored_worker(
    settings: Settings, client: Client, queues: Collection[str], stop: asyncio.Event
) -> AsyncIterator[Client]:
    """Gives the client to build its workers on."""
    if not settings.monitor:
        yield client
        return
    served = 0

    @asynccontextmanager
    async def serving_a_queue() -> AsyncIterator[None]:
        nonlocal served
        served += 1
        try:
            yield
        finally:
            served -= 1

    async def readiness() -> dict[str, bool]:
        found = {"polling": served > 0 and not stop.is_set(), **await tried({"temporal": temporal_check(client)})}
        return found | (capacity.room(settings, settings.scratch_root) if served and any(map(encodes, queues)) else {})

    config = client.config()
    config["plugins"] = [SimplePlugin("monitor", interceptors=[StepMetrics()], run_context=serving_a_queue)]
    async with monitor(settings.monitor, readiness):
        yield Client(**config)
