"""The gateway's way to an asset's workflow."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask
from temporalio.api.common import v1 as common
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
from rushes.gateway.pulse import Pulse, pulse_of
from rushes.model import names
from rushes.model.asset import Asset
from rushes.model.errors import Code, RushesError
from rushes.model.job import Answer, Job
from rushes.temporal import STAGE, TENANT, TITLE, is_gone, searchable

ANSWER_SECONDS = 20
_COMMAND_TRIES = 3
_RUN_CLOSED = (RPCStatusCode.NOT_FOUND, RPCStatusCode.ABORTED)


class Runs:
    def __init__(self, client: Client, catalog: Catalog) -> None:
        self.client, self._catalog = client, catalog

    async def start(self, asset: Asset, job: Job | None = None, **signal: Any) -> None:
        """Harmless if it is running."""
        job = job or await self._catalog.assets.job(asset.id)
        async with answering():
            await self.client.start_workflow(names.ASSET_WORKFLOW, job, **_options(asset), **signal)

    async def signal(self, asset: Asset, name: str, *arguments: object) -> None:
        await self.start(asset, start_signal=name, start_signal_args=arguments)

    async def command(self, asset: Asset, name: str, argument: object) -> Asset:
        """Send an update, starting the workflow again if it has closed. It counts once, however often it is sent."""
        command_id, job = uuid.uuid4().hex, await self._catalog.assets.job(asset.id)
        for attempt in range(_COMMAND_TRIES):
            async with answering(ANSWER_SECONDS):
                with suppress(WorkflowUpdateFailedError):  # the run was stale, and has given way to another
                    answer = await self._update(asset, job, name, argument, f"{command_id}{names.UPDATE_TRY}{attempt}")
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
                answer: Answer = await self.client.execute_update_with_start_workflow(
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
            namespace=self.client.namespace,
            workflow_execution=common.WorkflowExecution(workflow_id=workflow_id),
            workflow_execution_options=WorkflowExecutionOptions(priority=common.Priority(priority_key=priority)),
            update_mask=FieldMask(paths=["priority.priority_key"]),
        )
        async with answering():
            try:
                await self.client.workflow_service.update_workflow_execution_options(request, retry=True)
            except RPCError as error:
                if is_gone(error):  # closed; the next run starts with the new priority
                    return
                raise
            run = await self.client.get_workflow_handle(workflow_id).describe()
        for child in run.raw_description.pending_children:
            await self.reprioritize(child.workflow_id, priority)

    async def scan_now(self, watch: str) -> None:
        """However many ask while a scan runs, one more follows it."""
        async with answering():
            schedule = self.client.get_schedule_handle(names.WATCH_SCHEDULE + watch)
            await schedule.trigger(overlap=ScheduleOverlapPolicy.BUFFER_ONE)

    async def pulse(self, asset: Asset) -> Pulse:
        if not (pulse := await pulse_of(self.client, asset.id)):
            await self.start(asset)  # sooner than the upkeep would
        return pulse or Pulse()


def _options(asset: Asset) -> dict[str, Any]:
    attributes = ((STAGE, asset.state.value), (TENANT, asset.tenant), (TITLE, searchable(asset.title)))
    return {
        "id": asset.id,
        "task_queue": names.Queue.CONTROL,
        "id_conflict_policy": WorkflowIDConflictPolicy.USE_EXISTING,
        "priority": Priority(priority_key=asset.priority, fairness_key=asset.tenant),
        "search_attributes": TypedSearchAttributes([SearchAttributePair(*pair) for pair in attributes]),
    }


@asynccontextmanager
async def answering(seconds: float | None = None) -> AsyncIterator[None]:
    """Temporal's errors as ours."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError:
        message = "No answer in time. Does a worker serve the control queue? The command may yet take effect."
        raise RushesError(Code.UNAVAILABLE, message) from None
    except WorkflowUpdateFailedError as error:
        message = "The run ended before it answered. The command may have taken effect."
        raise RushesError(Code.UNAVAILABLE, message) from error
    except RPCError as error:
        raise RushesError(Code.UNAVAILABLE, f"Temporal did not take the request: {error.message}") from error
