"""An asset's steps, read from its runs' histories and their pending activities. It needs no worker."""

import asyncio
import json
from datetime import UTC
from urllib.parse import quote

from cachetools import LRUCache
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError

from rushes.model.asset import Asset
from rushes.model.console import Run, Step
from rushes.model.errors import Code
from rushes.tasks import bounded
from rushes.temporal import is_gone

_RUNS_SHOWN, _RUNS_KEPT = 20, 512
_ENDINGS = {"completed": "done", "failed": "failed", "timed_out": "failed", "canceled": "cancelled"}
_FORGOTTEN = "Temporal keeps a finished run only for a while, and has forgotten this one. The audit trail stays."
_PARTLY = "Temporal has forgotten this asset's earliest runs, so their steps are missing."


class Histories:
    def __init__(self, client: Client, ui: str | None) -> None:
        self._client, self._ui = client, ui
        self._closed = LRUCache[str, list[Step]](_RUNS_KEPT)  # by run id; these never change

    async def run(self, asset: Asset) -> Run:
        try:
            async with asyncio.timeout(15):
                latest = await self._client.get_workflow_handle(asset.id).describe()
                # A command to an idle asset starts another run. The list can lag, but not for older runs.
                listed = self._client.list_workflows(f"WorkflowId = {json.dumps(asset.id)}", limit=_RUNS_SHOWN)
                starts = {run.run_id: run.start_time async for run in listed} | {latest.run_id: latest.start_time}
                runs = await bounded(starts, 4, lambda run_id: self._steps(asset.id, run_id))
        except (RPCError, TimeoutError) as error:
            return Run(steps=[], notice=_FORGOTTEN if is_gone(error) else "Temporal does not answer.")
        steps = sorted((step for steps in runs for step in steps), key=lambda step: step.queued_at)
        partly = asset.source and not any("checksum" in step.summary for step in steps)
        page = f"namespaces/{quote(self._client.namespace, '')}/workflows/{asset.id}/{latest.run_id}/history"
        return Run(steps=steps, notice=_PARTLY if partly else None, url=self._ui and f"{self._ui.rstrip('/')}/{page}")

    async def _steps(self, workflow_id: str, run_id: str) -> list[Step]:
        if run_id in self._closed:
            return self._closed[run_id]
        handle = self._client.get_workflow_handle(workflow_id, run_id=run_id)
        try:
            described = await handle.describe()
            events = [event async for event in handle.fetch_history_events()]
        except RPCError as error:
            if is_gone(error):
                return []
            raise
        pending = {task.activity_id: task for task in described.raw_description.pending_activities}
        steps = _activities(events, pending)
        children = (event.child_workflow_execution_started_event_attributes.workflow_execution for event in events)
        started = [child for child in children if child.run_id]
        for more in await bounded(started, 4, lambda child: self._steps(child.workflow_id, child.run_id)):
            steps += more
        if described.status != WorkflowExecutionStatus.RUNNING:
            self._closed[run_id] = steps = [s if s.ended_at else s.replace(state="cancelled") for s in steps]
        return steps


def _activities(events: list[HistoryEvent], pending: dict[str, PendingActivityInfo]) -> list[Step]:
    steps: dict[int, Step] = {}
    for event in events:
        field = event.WhichOneof("attributes") or ""
        if not field.startswith("activity_task_"):
            continue
        said, at = getattr(event, field), event.event_time.ToDatetime(UTC)
        what = field.removeprefix("activity_task_").removesuffix("_event_attributes")
        if what == "scheduled":
            summary = event.user_metadata.summary.data
            step = Step(summary=json.loads(summary) if summary else said.activity_type.name, queued_at=at)
            steps[event.event_id] = _under_way(step, pending[said.activity_id]) if said.activity_id in pending else step
            continue
        step = steps[said.scheduled_event_id]
        if what == "started":  # written when the activity ends, for its last attempt
            failure = _cause(said.last_failure)
            step = step.replace(started_at=at, host=_host(said.identity), attempt=said.attempt, failure=failure)
        elif state := _ENDINGS.get(what):
            failure = _cause(said.failure) if state == "failed" else step.failure
            step = step.replace(state=state, ended_at=at, failure=failure)
        steps[said.scheduled_event_id] = step
    return list(steps.values())


def _under_way(step: Step, task: PendingActivityInfo) -> Step:
    step = step.replace(attempt=task.attempt, failure=_cause(task.last_failure), host=_host(task.last_worker_identity))
    if task.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED:
        return step
    return step.replace(state="running", started_at=task.last_started_time.ToDatetime(UTC))


def _cause(failure: Failure) -> str | None:
    return Code.WORKER_LOST.message if failure.HasField("timeout_failure_info") else failure.message or None


def _host(identity: str) -> str | None:
    return identity.partition(" ")[0] or None
