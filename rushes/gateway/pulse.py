"""How far a workflow has come and what it waits for, read without a worker."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import ParentClosePolicy, PendingActivityState
from temporalio.client import (
    Client,
)
from temporalio.service import RPCError

from rushes.model import names
from rushes.model.pools import is_build_queue
from rushes.temporal import is_gone, pollers

_PATIENCE = timedelta(seconds=2)  # a task that waits for longer may have nobody to take it
_LONG_WAIT = timedelta(seconds=30)
_CHILDREN_ASKED = 50  # a foreach of sub-flows can have a thousand
_LOOK_SECONDS = 2


@dataclass
class Pulse:
    """What Temporal knows and the catalog does not."""

    progress: float = 0
    notice: str | None = None


async def pulse_of(client: Client, workflow_id: str) -> Pulse | None:
    """None if Temporal has no such workflow."""
    try:
        async with asyncio.timeout(_LOOK_SECONDS):
            return await _take(client, workflow_id)
    except (RPCError, TimeoutError) as error:
        return None if is_gone(error) else Pulse(notice="Temporal does not answer.")


async def _take(client: Client, workflow_id: str) -> Pulse:
    description = await client.get_workflow_handle(workflow_id).describe()
    raw = description.raw_description
    pulse = Pulse(await description.memo_value(names.PROGRESS_MEMO, 0.0))
    pulse.notice = await description.memo_value(names.NOTICE_MEMO, "") or None
    waiting: dict[str, datetime] = {}  # by queue, since when
    if raw.HasField("pending_workflow_task"):
        waiting[names.Queue.CONTROL.value] = raw.pending_workflow_task.original_scheduled_time.ToDatetime(UTC)
    for task in raw.pending_activities:
        if task.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED:
            queue, since = task.activity_options.task_queue.name, task.scheduled_time.ToDatetime(UTC)
            waiting[queue] = min(since, waiting.get(queue, since))
        elif task.heartbeat_details.payloads:
            pulse.progress += (await client.data_converter.decode(task.heartbeat_details.payloads))[0]
        if task.HasField("last_failure"):
            pulse.notice = f"Attempt {task.attempt} of a step, after: {task.last_failure.message}"
    for queue, since in waiting.items():
        waited, role = datetime.now(UTC) - since, names.Queue.IO if queue == names.FETCH_QUEUE else queue
        if waited > _PATIENCE and is_build_queue(queue):
            pulse.notice = "Waiting for a worker with the encoder build that began this title."
        elif waited > _PATIENCE and not await pollers(client, queue):
            pulse.notice = f"No worker serves the {role} queue. Start one: rushes worker --queue {role}"
        elif waited > _LONG_WAIT and not pulse.notice:
            pulse.notice = f"Waiting for a free slot on the {queue} queue. Add some: rushes worker --queue {role}"
    for child in raw.pending_children[:_CHILDREN_ASKED]:
        if child.run_id and child.parent_close_policy != ParentClosePolicy.PARENT_CLOSE_POLICY_ABANDON:
            below = await _take(client, child.workflow_id)
            pulse = Pulse(pulse.progress + below.progress, pulse.notice or below.notice)
    return pulse
