"""What a control worker does besides running workflows: sends webhooks, starts runs that are due, keeps Schedules."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from temporalio.client import Client

from rushes.catalog.catalog import Catalog
from rushes.gateway.runs import Runs
from rushes.model import names
from rushes.model.config import load_config
from rushes.settings import Settings
from rushes.tasks import together, wait_at_most
from workers.recovery import AGAIN_SECONDS, notice_terminations, restart_lost_runs
from workers.schedules import keep_schedules
lazy from rushes.gateway.courier import Courier

log = structlog.get_logger()


async def keep_up(settings: Settings, client: Client, catalog: Catalog, stop: asyncio.Event) -> None:
    async def every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
        while not stop.is_set():
            try:
                await chore()
            except Exception:  # the catalog or Temporal is away, and will be back
                log.exception("upkeep failed")
            await wait_at_most(seconds, stop.wait())

    if settings.config:
        await keep_schedules(client, load_config(settings.config).watches)
    await catalog.unsettled.doubt_all()  # the catalog may have been restored, or Temporal replaced
    courier = Courier(settings, catalog.webhooks)
    try:
        await together(
            every(0.25, courier.dispatch),
            every(2, lambda: restart_lost_runs(client, catalog)),
            every(3, lambda: notice_terminations(client, catalog)),
            every(0.5, lambda: ring_alarms(client, catalog)),
            every(3600, catalog.webhooks.prune),
        )
    finally:
        await courier.close()


async def ring_alarms(client: Client, catalog: Catalog) -> None:
    runs = Runs(client, catalog)
    for asset_id, due_at in await catalog.alarms.due():
        try:
            await runs.signal(await catalog.assets.get(asset_id), names.WAKE_SIGNAL)
        except Exception:
            log.exception("asset not woken", asset=asset_id)
            await catalog.alarms.put_off(asset_id, due_at, AGAIN_SECONDS)
        else:
            await catalog.alarms.rung(asset_id, due_at)
