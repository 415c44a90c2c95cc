"""Prometheus metrics of the whole installation, which a gateway reads when it is scraped."""

import time
from functools import partial

from prometheus_client import CollectorRegistry, Gauge
from temporalio.client import Client

from rushes.catalog import unfinished
from rushes.catalog.catalog import Catalog
from rushes.fleet.census import census
from rushes.model.config import Config
from rushes.telemetry.health import tried

# Temporal sets this attribute on a run whose workflow task has failed several times in a row.
_STUCK = "ExecutionStatus = 'Running' AND TemporalReportedProblems IS NOT NULL"


async def overview(client: Client, catalog: Catalog, config: Config) -> CollectorRegistry:
    """A registry of its own, so that what cannot be read now is absent, and never stale."""
    registry = CollectorRegistry()
    gauge = partial(Gauge, registry=registry)

    async def assets() -> None:
        found = await unfinished.by_state(catalog.database)
        counts = gauge("rushes_assets", "Assets that are not at rest.", ["state"])
        ages = gauge("rushes_asset_oldest_seconds", "The longest that an asset has been in its state.", ["state"])
        for state in unfinished.STATES:
            count, since = found.get(state, (0, 0))
            counts.labels(state).set(count)
            ages.labels(state).set(count and time.time() - since)

    async def queues() -> None:
        loads = (await census(client, None, config.scaling_rules)).queues  # or the catalog's outage would be Temporal's
        stuck = await client.count_workflows(_STUCK)
        gauge("rushes_runs_stuck", "Runs whose workflow task keeps failing.").set(stuck.count)
        for name, meaning, values in (
            ("backlog", "Tasks that wait.", [load.backlog for load in loads]),
            ("oldest_seconds", "The longest wait, but for idle work.", [load.oldest_seconds for load in loads]),
            ("running", "Tasks that run.", [load.running for load in loads]),
            ("workers", "Workers that are alive.", [len(load.workers) for load in loads]),
            ("slots", "The slots that its workers state.", [load.slots for load in loads]),
        ):
            metric = gauge(f"rushes_queue_{name}", meaning, ["queue"])
            for load, value in zip(loads, values, strict=True):
                metric.labels(load.name).set(value)

    up = gauge("rushes_dependency_up", "Whether it answered this scrape.", ["dependency"])
    for name, answered in (await tried({"catalog": assets, "temporal": queues}, seconds=8)).items():
        up.labels(name).set(answered)
    return registry
