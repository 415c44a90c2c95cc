"""A Temporal Schedule for each watched location in the config, and for no other."""

from datetime import timedelta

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
from temporalio.service import RPCError, RPCStatusCode

from rushes.model import names
from rushes.model.config import Watch


async def keep_schedules(client: Client, watches: dict[str, Watch]) -> None:
    for name, watch in watches.items():
        await _keep_schedule(client, name, watch)
    async for found in await client.list_schedules():
        ours = found.schedule and getattr(found.schedule.action, "workflow", None) == names.WATCH_WORKFLOW
        if ours and found.id.removeprefix(names.WATCH_SCHEDULE) not in watches:
            try:
                await client.get_schedule_handle(found.id).delete()
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:  # or else another worker has just done it
                    raise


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
