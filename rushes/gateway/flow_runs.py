"""The gateway's way to the workflow of a flow's run."""

import asyncio
from datetime import UTC, datetime

from temporalio.client import WorkflowQueryFailedError, WorkflowQueryRejectedError
from temporalio.common import (
    Priority,
    QueryRejectCondition,
    SearchAttributePair,
    TypedSearchAttributes,
    WorkflowIDReusePolicy,
)
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from rushes.catalog.catalog import Catalog
from rushes.gateway.pulse import pulse_of
from rushes.gateway.runs import ANSWER_SECONDS, Runs, answering
from rushes.model.asset import Event, Problem
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import UNDER_WAY, FlowRun
from rushes.model.flow_work import FLOW_WORKFLOW, RESUME_UPDATE, RUN_QUERY, Answering, Order
from rushes.model.names import Queue
from rushes.tasks import together
from rushes.temporal import TENANT, is_gone

_LOOK_SECONDS = 3
_SILENT = "No worker on the control queue answers for this run, so it is shown as it was last recorded."
_LOST = Problem(code=Code.WORKER_LOST, message="The run was terminated or lost, or this release cannot replay it.")


def news_of(run: FlowRun, at: datetime) -> Event:
    """For its asset's audit trail and webhooks."""
    detail = run.model_dump(include={"flow", "version", "hook"}, exclude_none=True) | {"run": run.id}
    detail |= {"message": run.error.message} if run.error else {}
    return Event(at=at, kind=f"flow_{run.state}", detail=detail)


class FlowRuns:
    def __init__(self, runs: Runs, catalog: Catalog) -> None:
        self._client, self._records, self._assets = runs.client, catalog.flow_runs, catalog.assets

    async def start(self, order: Order) -> FlowRun:
        """The run opens its own record too, so it does not matter if this dies halfway."""
        async with answering():
            try:
                return await self._start(order, WorkflowIDReusePolicy.REJECT_DUPLICATE)
            except WorkflowAlreadyStartedError as error:  # the same request, sent twice
                return await self._open(order, error.run_id)

    async def start_again(self, order: Order) -> FlowRun:
        """A run records its end a moment before its workflow closes."""
        async with answering(ANSWER_SECONDS):
            while True:
                try:
                    return await self._start(order, WorkflowIDReusePolicy.ALLOW_DUPLICATE)
                except WorkflowAlreadyStartedError as error:
                    if (run := await self._open(order, error.run_id)).state in UNDER_WAY:
                        return run
                await asyncio.sleep(0.05)

    async def _start(self, order: Order, reuse: WorkflowIDReusePolicy) -> FlowRun:
        place = order.place
        handle = await self._client.start_workflow(
            FLOW_WORKFLOW,
            order,
            id=place.run_id,
            task_queue=Queue.CONTROL,
            id_reuse_policy=reuse,
            static_summary=order.flow,
            priority=Priority(priority_key=order.priority, fairness_key=place.tenant),
            search_attributes=TypedSearchAttributes([SearchAttributePair(TENANT, place.tenant)]),
        )
        return await self._open(order, handle.result_run_id)

    async def _open(self, order: Order, execution: str | None) -> FlowRun:
        assert order.bundle and execution
        return await self._records.open(order, order.bundle.version, execution)

    async def live(self, run: FlowRun) -> FlowRun:
        """The catalog has a run as it last waited. Its workflow has it as it is."""
        if run.state not in UNDER_WAY:
            return run
        now, pulse = await together(self._ask(run), pulse_of(self._client, run.id))
        found: FlowRun = now.replace(notice=(pulse and pulse.notice) or now.notice) if now.state in UNDER_WAY else now
        return found

    async def _ask(self, run: FlowRun) -> FlowRun:
        handle, only_open = self._client.get_workflow_handle(run.id), QueryRejectCondition.NOT_OPEN
        try:
            async with asyncio.timeout(_LOOK_SECONDS):
                now = await handle.query(RUN_QUERY, reject_condition=only_open)
            # Its end counts once the catalog has it.
            return FlowRun.model_validate(now) if now and now["state"] in UNDER_WAY else await self._records.get(run.id)
        except TimeoutError, WorkflowQueryFailedError:
            return run.replace(notice=_SILENT)
        except (WorkflowQueryRejectedError, RPCError) as error:
            if isinstance(error, RPCError) and not is_gone(error):
                return run.replace(notice=_SILENT)
        return await self._record_as_lost(run)

    async def _record_as_lost(self, run: FlowRun) -> FlowRun:
        """This changes nothing if the run has recorded its own end."""
        steps = tuple(step.replace(state="cancelled") if step.state in UNDER_WAY else step for step in run.steps)
        await self._records.save(run.replace(state="failed", error=_LOST, ended_at=datetime.now(UTC), steps=steps))
        run = await self._records.get(run.id)
        if run.error == _LOST and run.ended_at and run.asset_id and not run.parent:
            asset = await self._assets.get(run.asset_id)
            if not asset.deleted:
                await self._assets.note(asset, news_of(run, run.ended_at))
        return run

    async def resume(self, run_id: str, given: Answering) -> None:
        async with answering(ANSWER_SECONDS):
            refusal = await self._client.get_workflow_handle(run_id).execute_update(RESUME_UPDATE, given)
        if refusal:
            raise RushesError(Code(refusal["code"]), refusal["message"])

    async def cancel(self, run_id: str) -> None:
        async with answering():
            try:
                await self._client.get_workflow_handle(run_id).cancel()
            except RPCError as error:
                if not is_gone(error):  # or else it has ended
                    raise
