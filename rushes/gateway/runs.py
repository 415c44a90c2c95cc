"""The gateway's way to an asset's workflow."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WithStartWorkflowOperation, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.common import Priority, SearchAttributePair, TypedSearchAttributes, WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from rushes.catalog.catalog import Catalog
from rushes.model import names
from rushes.model.asset import Asset
from rushes.model.errors import Code, RushesError
from rushes.model.job import Answer
from rushes.temporal import STAGE, TENANT, TITLE, pollers

_PATIENCE = timedelta(seconds=2)  # a task that waits for longer may have nobody to take it
_ANSWER_SECONDS = 20


@dataclass
class Pulse:
    """What Temporal knows and the catalog does not."""

    progress: float = 0
    notice: str | None = None


class Runs:
    def __init__(self, client: Client, catalog: Catalog) -> None:
        self._client, self._catalog = client, catalog

    async def start(self, asset: Asset, **signal: Any) -> None:
        """Harmless if it is running."""
        job = await self._catalog.assets.job(asset.id)
        with _answering():
            await self._client.start_workflow(names.ASSET_WORKFLOW, job, **_options(asset), **signal)

    async def signal(self, asset: Asset, name: str, argument: object) -> None:
        await self.start(asset, start_signal=name, start_signal_args=[argument])

    async def command(self, asset: Asset, name: str, argument: object) -> Asset:
        """Send an update, starting the workflow again if it has closed."""
        job = await self._catalog.assets.job(asset.id)
        start: Any = WithStartWorkflowOperation(names.ASSET_WORKFLOW, job, **_options(asset))
        with _answering():
            async with asyncio.timeout(_ANSWER_SECONDS):
                answer: Answer = await self._client.execute_update_with_start_workflow(
                    name, argument, start_workflow_operation=start, result_type=Answer
                )
        if answer.refusal:
            raise RushesError(answer.refusal.code, answer.refusal.message)
        return answer.asset

    async def pulse(self, asset: Asset) -> Pulse:
        try:
            async with asyncio.timeout(2):
                return await self._pulse(asset.id)
        except (RPCError, TimeoutError) as error:
            if isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND:
                await self.start(asset)  # the gateway that created the asset died before it could
                return Pulse()
            return Pulse(notice="Temporal does not answer.")

    async def _pulse(self, workflow_id: str) -> Pulse:
        description = await self._client.get_workflow_handle(workflow_id).describe()
        raw = description.raw_description
        pulse, waiting = Pulse(await description.memo_value(names.PROGRESS_MEMO, 0.0)), {}
        if raw.HasField("pending_workflow_task"):
            waiting[names.Queue.CONTROL.value] = raw.pending_workflow_task.original_scheduled_time
        for task in raw.pending_activities:
            if task.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED:
                waiting.setdefault(task.activity_options.task_queue.name, task.scheduled_time)
            elif task.heartbeat_details.payloads:
                pulse.progress += (await self._client.data_converter.decode(task.heartbeat_details.payloads))[0]
            if task.HasField("last_failure"):
                pulse.notice = f"Attempt {task.attempt} of a step, after: {task.last_failure.message}"
        for queue, since in waiting.items():
            overdue = datetime.now(UTC) - since.ToDatetime(UTC) > _PATIENCE
            if overdue and not await pollers(self._client, queue):
                pulse.notice = f"No worker serves the {queue} queue. Start one: rushes worker --queue {queue}"
        for child in raw.pending_children:
            if child.run_id:
                below = await self._pulse(child.workflow_id)
                pulse = Pulse(pulse.progress + below.progress, pulse.notice or below.notice)
        return pulse


def _options(asset: Asset) -> dict[str, Any]:
    attributes = ((STAGE, asset.state.value), (TENANT, asset.tenant), (TITLE, asset.title))
    return {
        "id": asset.id,
        "task_queue": names.Queue.CONTROL,
        "id_conflict_policy": WorkflowIDConflictPolicy.USE_EXISTING,
        "priority": Priority(priority_key=asset.priority, fairness_key=asset.tenant),
        "search_attributes": TypedSearchAttributes([SearchAttributePair(*pair) for pair in attributes]),
    }


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
        message = "No answer in time. Does a worker serve the control queue? The command may yet take effect."
        raise RushesError(Code.UNAVAILABLE, message) from None
    except RPCError as error:
        raise RushesError(Code.UNAVAILABLE, f"Temporal did not take the request: {error.message}") from error
