"""`rushes autoscale`: applies the scaling rule to processes on this machine, and serves its numbers to KEDA."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge
from temporalio.client import Client

from rushes.catalog.catalog import Catalog
from rushes.fleet.census import census
from rushes.fleet.scaling import Decision, decide
from rushes.model.errors import RushesError
from rushes.model.fleet import QueueLoad, Scaling
from rushes.model.names import FETCH_QUEUE, Queue
from rushes.settings import Settings
from rushes.tasks import together, wait_at_most
from workers.monitor import monitor
from workers.supervisor import Supervisor

log = structlog.get_logger()
_EVERY_SECONDS = 0.5
_STALE_SECONDS = 15


class Autoscaler:
    def __init__(self, client: Client, catalog: Catalog, rules: Mapping[str, Scaling], supervisor: Supervisor | None):
        self._client, self._catalog, self._rules, self._supervisor = client, catalog, rules, supervisor
        self._decisions: dict[str, Decision] = {}
        self._decided_at = float("-inf")

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            try:
                loads = {load.name: load for load in (await census(self._client, self._catalog, self._rules)).queues}
            except RushesError as error:  # an outage is no sign that there is no work
                log.warning("holding the worker counts", cause=error.message)
            else:
                loads[Queue.IO] = _busier(loads[Queue.IO], loads[FETCH_QUEUE])
                if not stop.is_set():
                    self._apply(loads)
            await wait_at_most(_EVERY_SECONDS if self._fresh else 5, stop.wait())

    def _apply(self, loads: Mapping[str, QueueLoad]) -> None:
        for queue, rule in self._rules.items():
            load, last = loads[queue], self._decisions.get(queue)
            decision = self._decisions[queue] = decide(rule, load, datetime.now(UTC), last)
            if not last or last.workers != decision.workers:
                facts = load.model_dump(include={"backlog", "oldest_seconds", "running"})
                log.info("scaling", queue=queue, workers=decision.workers, reason=decision.reason, **facts)
            if self._supervisor:
                running = {worker.pid: worker.running for worker in load.workers}
                self._supervisor.resize(queue, decision.workers, rule.slots, running)
        self._decided_at = time.monotonic()

    @property
    def _fresh(self) -> bool:
        return time.monotonic() - self._decided_at < _STALE_SECONDS

    async def readiness(self) -> dict[str, bool]:
        return {"deciding": self._fresh}

    async def gauges(self) -> CollectorRegistry:
        registry = CollectorRegistry()
        wanted = Gauge("rushes_workers_wanted", "What the scaling rule gives.", ["queue", "reason"], registry=registry)
        for queue, decision in self._decisions.items() if self._fresh else ():
            wanted.labels(queue, decision.reason).set(decision.workers)
        restarts = Counter("rushes_worker_restarts", "Local workers that died.", registry=registry)
        restarts.inc(self._supervisor.restarts if self._supervisor else 0)
        return registry

    async def answer(self, request: web.Request) -> web.Response:
        """For KEDA's metrics-api scaler, which leaves the replicas as they are while it gets errors."""
        if (queue := request.match_info["queue"]) not in self._rules:
            raise web.HTTPNotFound(text="That queue has no scaling rule.")
        if not self._fresh:
            raise web.HTTPServiceUnavailable(text="Temporal or the catalog does not answer.")
        return web.json_response({"workers": self._decisions[queue].workers, "reason": self._decisions[queue].reason})


def _busier(io: QueueLoad, fetches: QueueLoad) -> QueueLoad:
    """An io worker serves both, with as many slots for each."""
    busier = max(io, fetches, key=lambda load: load.backlog + load.running - load.idle_work / 2)
    return busier.replace(name=io.name, override=io.override)


async def autoscale(
    settings: Settings, client: Client, rules: Mapping[str, Scaling], workers: bool, stop: asyncio.Event
) -> None:
    catalog = await Catalog.open(settings.catalog_url)
    supervisor = Supervisor(settings, os.environ) if workers else None
    scaler = Autoscaler(client, catalog, rules, supervisor)
    async with AsyncExitStack() as held:
        held.callback(catalog.close)
        if settings.monitor:
            routes = [web.get("/scale/{queue}", scaler.answer)]
            await held.enter_async_context(
                monitor(settings.monitor, scaler.readiness, scaler.gauges, supervisor, routes)
            )
        await together(scaler.run(stop), *([supervisor.until(stop)] if supervisor else []))
