"""The gateway's way to an asset's workflow."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask
from temporalio.api.common import v1 as common
from temporalio.api.enums.v1 import ParentClosePolicy, PendingActivityState
from temporalio.api.workflow.v1 import WorkflowExecutionOptions
from temporalio.api.workflowservice.v1 import UpdateWorkflowExecutionOptionsRequest
from temporalio.client import (
    Client,
    ScheduleOverlapPolicy,
    WithStartWorkflowOperation,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import Priority, SearchAttributePair, TypedSearchAttributes, WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from rushes.catalog.catalog import Catalog
from rushes.model import names
from rushes.model.asset import Asset
from rushes.model.errors import Code, RushesError
from rushes.model.job import Answer, Job
from rushes.model.pools import is_build_queue
from rushes.temporal import STAGE, TENANT, TITLE, pollers, searchable

_PATIENCE = timedelta(seconds=2)  # a task that waits for longer may have nobody to take it
_LONG_WAIT = timedelta(seconds=30)
_ANSWER_SECONDS = 20
_COMMAND_TRIES = 3
_ANSWERED_AFTER_A_SWEEP = (names.WITHDRAW_UPDATE, names.DELETE_UPDATE, names.HOLD_UPDATE)  # and harmless twice
_CHILDREN_ASKED = 50  # a foreach of sub-flows can have a thousand
_RUN_CLOSED = (RPCStatusCode.NOT_FOUND, RPCStatusCode.ABORTED)


@dataclass
class Pulse:
    """What Temporal knows and the catalog does not."""

    progress: float = 0
    notice: str | None = None


class Runs:
    def __init__(self, client: Client, catalog: Catalog) -> None:
        self._client, self._catalog = client, catalog

    @property
    def client(self) -> Client:
        return self._client

    async def start(self, asset: Asset, job: Job | None = None, **signal: Any) -> None:
        """Harmless if it is running."""
        job = job or await self._catalog.assets.job(asset.id)
        with answering():
            await self._client.start_workflow(names.ASSET_WORKFLOW, job, **_options(asset), **signal)

    async def signal(self, asset: Asset, name: str, *arguments: object) -> None:
        await self.start(asset, start_signal=name, start_signal_args=arguments)

    async def command(self, asset: Asset, name: str, argument: object) -> Asset:
        """Send an update, starting the workflow again if it has closed. It counts once, however often it is sent."""
        update_id = uuid.uuid4().hex
        for attempt in range(_COMMAND_TRIES):
            job = await self._catalog.assets.job(asset.id)
            if any(each.startswith(update_id) for each in job.commands) and name not in _ANSWERED_AFTER_A_SWEEP:
                return await self._catalog.assets.get(asset.id)
            with answering(), suppress(WorkflowUpdateFailedError):  # the run was stale, and has given way to another
                async with asyncio.timeout(_ANSWER_SECONDS):
                    answer = await self._update(asset, job, name, argument, f"{update_id}-{attempt}")
                if answer.asset.version < asset.version:  # it is stale, and does not know it yet
                    await self.signal(asset, names.RECHECK_SIGNAL)
                elif answer.refusal:
                    raise RushesError(answer.refusal.code, answer.refusal.message)
                else:
                    return answer.asset
            await asyncio.sleep(0.1)
        raise RushesError(Code.UNAVAILABLE, "The run is catching up after a fault. The command may have counted.")

    async def _update(self, asset: Asset, job: Job, name: str, argument: object, update_id: str) -> Answer:
        while True:
            start: Any = WithStartWorkflowOperation(names.ASSET_WORKFLOW, job, **_options(asset))
            try:
                answer: Answer = await self._client.execute_update_with_start_workflow(
                    name, argument, start_workflow_operation=start, result_type=Answer, id=update_id
                )
                return answer
            except RPCError as error:
                if error.status not in _RUN_CLOSED:  # it closed before it saw the update, so the next run takes it
                    raise
                await asyncio.sleep(0.05)

    async def reprioritize(self, workflow_id: str, priority: int) -> None:
        """Activities inherit their run's priority, so this also moves those that are already queued."""
        request = UpdateWorkflowExecutionOptionsRequest(
            namespace=self._client.namespace,
            workflow_execution=common.WorkflowExecution(workflow_id=workflow_id),
            workflow_execution_options=WorkflowExecutionOptions(priority=common.Priority(priority_key=priority)),
            update_mask=FieldMask(paths=["priority.priority_key"]),
        )
        with answering():
            try:
                await self._client.workflow_service.update_workflow_execution_options(request, retry=True)
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:  # closed; the next run starts with the new priority
                    return
                raise
            run = await self._client.get_workflow_handle(workflow_id).describe()
        for child in run.raw_description.pending_children:
            await self.reprioritize(child.workflow_id, priority)

    async def scan_now(self, watch: str) -> None:
        """However many ask while a scan runs, one more follows it."""
        with answering():
            schedule = self._client.get_schedule_handle(names.WATCH_SCHEDULE + watch)
            await schedule.trigger(overlap=ScheduleOverlapPolicy.BUFFER_ONE)

    async def pulse(self, asset: Asset) -> Pulse:
        try:
            async with asyncio.timeout(2):
                return await self._pulse(asset.id)
        except (RPCError, TimeoutError) as error:
            if isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND:
                await self.start(asset)  # sooner than the upkeep would
                return Pulse()
            return Pulse(notice="Temporal does not answer.")

    async def notice(self, workflow_id: str) -> str | None:
        try:
            async with asyncio.timeout(2):
                return (await self._pulse(workflow_id)).notice
        except (RPCError, TimeoutError) as error:
            gone = isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND
            return None if gone else "Temporal does not answer."

    async def _pulse(self, workflow_id: str) -> Pulse:
        description = await self._client.get_workflow_handle(workflow_id).describe()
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
                pulse.progress += (await self._client.data_converter.decode(task.heartbeat_details.payloads))[0]
            if task.HasField("last_failure"):
                pulse.notice = f"Attempt {task.attempt} of a step, after: {task.last_failure.message}"
        for queue, since in waiting.items():
            waited, role = datetime.now(UTC) - since, names.Queue.IO if queue == names.FETCH_QUEUE else queue
            if waited > _PATIENCE and is_build_queue(queue):
                pulse.notice = "Waiting for a worker with the encoder build that began this title."
            elif waited > _PATIENCE and not await pollers(self._client, queue):
                pulse.notice = f"No worker serves the {role} queue. Start one: rushes worker --queue {role}"
            elif waited > _LONG_WAIT and not pulse.notice:
                pulse.notice = f"Waiting for a free slot on the {queue} queue. Add some: rushes worker --queue {role}"
        for child in raw.pending_children[:_CHILDREN_ASKED]:
            if child.run_id and child.parent_close_policy != ParentClosePolicy.PARENT_CLOSE_POLICY_ABANDON:
                below = await self._pulse(child.workflow_id)
                pulse = Pulse(pulse.progress + below.progress, pulse.notice or below.notice)
        return pulse


def _options(asset: Asset) -> dict[str, Any]:
    attributes = ((STAGE, asset.state.value), (TENANT, asset.tenant), (TITLE, searchable(asset.title)))
    return {
        "id": asset.id,
        "task_queue": names.Queue.CONTROL,
        "id_conflict_policy": WorkflowIDConflictPolicy.USE_EXISTING,
        "priority": Priority(priority_key=asset.priority, fairness_key=asset.tenant),
        "search_attributes": TypedSearchAttributes([SearchAttributePair(*pair) for pair in attributes]),
    }


@contextmanager
def answering() -> Iterator[None]:
    try:
        yield
    except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
        message = "No answer in time. Does a worker serve the control queue? The command may yet take effect."
        raise RushesError(Code.UNAVAILABLE, message) from None
    except WorkflowUpdateFailedError as error:
        message = "The run ended before it answered. The command may have taken effect."
        raise RushesError(Code.UNAVAILABLE, message) from error
    except RPCError as error:
        raise RushesError(Code.UNAVAILABLE, f"Temporal did not take the request: {error.message}") from error
