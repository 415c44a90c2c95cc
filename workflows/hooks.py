"""Running the operator's flows at the lifecycle's hooks.

A flow runs in a workflow of its own, and all that comes back is its `Verdicts`. They can only make a review stricter.
"""

import asyncio
from contextlib import suppress

from temporalio import workflow
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from rushes.flows.orders import hook_order
from rushes.model.asset import Decision, Flag, Problem, Verified
from rushes.model.errors import Code
from rushes.model.flow_run import Verdicts
from rushes.model.flow_work import FLOW_WORKFLOW
from rushes.model.hooks import Hook
from rushes.model.profile import Profile, Trim
from rushes.model.state import State
from workflows import revising
from workflows.flows.actions import run_flow
from workflows.flows.effects import actor_of
from workflows.flows.failures import is_fatal, problem_in
from workflows.record import Record, decision_event, event
from workflows.steps import failure

_ANNOUNCED: dict[State, Hook] = {
    State.REJECTED: "on_reject",
    State.FAILED: "on_failure",
    State.SUSPENDED: "on_failure",
    State.PUBLISHED: "after_publish",
}


class Hooks:
    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def encoding_waits(self) -> bool:
        """For the flow after the ingest, if that can choose a profile or reject."""
        bundle = self._record.job.flows.get("after_ingest")
        return bool(bundle and bundle.judges)

    async def after_ingest(self, source: Verified) -> bool:
        """Whether the asset goes on. Findings belong to one upload, so it runs again for the same bytes sent anew."""
        if not self._is_owed("after_ingest", occasion := str(source.generation)):
            return True
        verdicts = await self._await("after_ingest", occasion, None)
        self._mark("after_ingest", occasion)
        return await self._carry_out("after_ingest", verdicts, None)

    async def before_review(self, revision: str) -> bool:
        """Whether the review opens. The asset has no revision until then, so no retry or reopening gets round this."""
        if "before_review" not in self._record.job.flows:
            return True
        verdicts = await self._await("before_review", f"{self._record.asset.intake.generation}/{revision}", revision)
        return await self._carry_out("before_review", verdicts, revision)

    async def announce(self) -> None:
        """Start the flow for the state that the asset has reached. Nothing waits for it, least of all a takedown."""
        record, asset = self._record, self._record.asset
        hook, occasion = _ANNOUNCED.get(asset.state), str(asset.sequence)
        if not hook or asset.deleted or not self._is_owed(hook, occasion):
            return
        order = hook_order(asset, record.job, hook, occasion)

        async def start() -> None:
            with suppress(WorkflowAlreadyStartedError):
                await workflow.start_child_workflow(
                    FLOW_WORKFLOW,
                    order,
                    id=order.place.run_id,
                    static_summary=order.flow,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                )

        await workflow.wait_condition(lambda: record.saved)  # the flow may read the catalog
        await asyncio.shield(start())
        self._mark(hook, occasion)

    def _is_owed(self, hook: Hook, occasion: str) -> bool:
        return hook in self._record.job.flows and self._record.job.hooked.get(hook) != occasion

    def _mark(self, hook: Hook, occasion: str) -> None:
        self._record.job = self._record.job.replace(hooked=self._record.job.hooked | {hook: occasion})

    async def _await(self, hook: Hook, occasion: str, revision: str | None) -> Verdicts:
        order = hook_order(self._record.asset.replace(revision=revision), self._record.job, hook, occasion)
        try:
            return (await run_flow(order)).verdicts
        except FailureError as error:
            cause = problem_in(error)
            message = f"The flow {order.flow} failed at {hook}: {cause.message} (run {order.place.run_id})"
            code = Code.FLOW_ABORTED if is_fatal(error) else Code.FLOW_FAILED
            raise failure(Problem(code=code, message=message, log=cause.log)) from None

    async def _carry_out(self, hook: Hook, verdicts: Verdicts, revision: str | None) -> bool:
        record, bundle = self._record, self._record.job.flows[hook]
        actor, code, events = actor_of(bundle.name), verdicts.reason_code or "", []
        if verdicts.second_review:
            flag = Flag(kind="second_review", message=verdicts.second_review, reason_code=code)
            record.job = record.job.replace(second_review=flag)
            events.append(event("second_review", actor, reason=flag.message, reason_code=code))
        if verdicts.profile and not revision and not record.job.profile_fixed:
            record.job = record.job.replace(profile=_chosen(bundle.profiles[verdicts.profile], record.job.profile))
            events.append(event("profile_chosen", actor, profile=verdicts.profile))
        if verdicts.reject:
            why = {"reason": verdicts.reject, "reason_code": code}
            decision = Decision(approved=False, revision=revision or "", actor=actor, **why)
            await revising.reject(record, decision, *events, decision_event(decision))
        elif events:
            await record.change(*events)
        return not verdicts.reject


def _chosen(profile: Profile, asked: Profile) -> Profile:
    """A flow says how to encode. What the submitter wanted cut, marked or kept private stays so."""
    on_gpu = profile.video and profile.video.queue == "gpu"
    return profile.replace(
        pool=profile.pool or (None if on_gpu else asked.pool),
        video=profile.video if asked.video else None,
        music=asked.music if asked.music.public == "preview" else profile.music,
        trim=profile.trim if asked.trim == Trim() else asked.trim,
        watermark=asked.watermark or profile.watermark,
    )
