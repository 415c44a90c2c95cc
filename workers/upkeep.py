"""What a control worker does besides running workflows: sends webhooks, starts runs that are due, keeps Schedules."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

import structlog
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleIntervalSpec,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
)

from rushes.catalog.catalog import Catalog
from rushes.gateway.runs import Runs
from rushes.model import names
from rushes.model.config import Watch, load_config
from rushes.settings import Settings
from rushes.tasks import together
from workers.recovery import AGAIN_SECONDS, notice_terminations, restart_lost_runs

log = structlog.get_logger()


async def keep_up(settings: Settings, client: Client, catalog: Catalog, stop: asyncio.Event) -> None:
    from rushes.gateway.courier import Courier  # aiohttp is slow to import

    async def every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
        while not stop.is_set():
            try:
                await chore()
            except Exception:  # the catalog or Temporal is away, and will be back
                log.exception("upkeep failed")
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await stop.wait()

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


async def keep_schedules(client: Client, watches: dict[str, Watch]) -> None:
    for name, watch in watches.items():
        await _keep_schedule(client, name, watch)
    async for found in await client.list_schedules():
        ours = found.schedule and getattr(found.schedule.action, "workflow", None) == names.WATCH_WORKFLOW
        if ours and found.id.removeprefix(names.WATCH_SCHEDULE) not in watches:
            await client.get_schedule_handle(found.id).delete()


async def _keep_schedule(client: Client, name: str, watch: Watch) -> None:
    schedule_id = names.WATCH_SCHEDULE + name
    schedule = Schedule(
        ScheduleActionStartWorkflow(names.WATCH_WORKFLOW, name, id=schedule_id, task_queue=names.Queue.CONTROL),
        ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=watch.every_seconds))]),
        SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP),
    )
    try:
        await client.create_schedule(schedule_id, schedule, trigger_immediately=True)
    except ScheduleAlreadyRunningError:
        handle = client.get_schedule_handle(schedule_id)
        schedule.state = (await handle.describe()).schedule.state  # one that an operator has paused stays paused
        await handle.update(lambda _: ScheduleUpdate(schedule))
