"""An asset's one workflow: the only writer of its state. These are the commands that it takes."""

import functools
import json
from collections.abc import Awaitable, Callable
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from rushes.model import names
from rushes.model.asset import Act, Asset, Decision, Event, Problem
from rushes.model.errors import Code
from rushes.model.job import Amend, Answer, Job, Remark, Retry, Revise, Schedule
from rushes.model.state import AT_REST, State
from workflows import revising
from workflows.driver import Driver
from workflows.record import event
from workflows.recording import stop_recording
from workflows.resume import names_another_source, resumed, with_same_source
from workflows.review import from_signal

_NOTHING = RawValue(Payload())
_Handler = Callable[["AssetWorkflow", Any], Awaitable[Answer]]


def _command(name: str) -> Callable[[_Handler], object]:
    """An update that waits for the record, and counts once: it is sent again if its answer is lost with a stale run."""

    def decorate(handler: _Handler) -> object:
        @workflow.update(name=name)
        @functools.wraps(handler)
        async def once(self: AssetWorkflow, argument: Any) -> Answer:
            await self._record.ready()
            return self._answer() if self._record.has_counted_command else await handler(self, argument)

        return once

    return decorate


@workflow.defn(name=names.ASSET_WORKFLOW)
class AssetWorkflow(Driver):
    @workflow.init
    def __init__(self, job: Job) -> None:
        super().__init__(job)

    @workflow.run
    async def run(self, job: Job) -> Asset:
        return await self._drive(job)

    def _answer(self, refusal: Problem | None = None) -> Answer:
        return Answer(asset=self._record.asset, refusal=refusal)

    def _wrong_state(self, needed: str) -> Answer:
        return self._answer(Problem(code=Code.WRONG_STATE, message=f"The asset is {self._state}, not {needed}."))

    @workflow.query(name=names.STATUS_QUERY)
    def status(self) -> Asset:
        asset, window = self._record.asset, self._lifecycle.transcode and self._lifecycle.transcode.window
        return asset.replace(progress=window.done) if window else asset

    # People type these inputs by hand. Taken raw, a malformed one is recorded instead of being dropped.
    @workflow.signal(name=names.APPROVE_SIGNAL)
    async def approve(self, sent: RawValue = _NOTHING) -> None:
        await self._decide_raw(from_signal(True, _typed(sent)))

    @workflow.signal(name=names.REJECT_SIGNAL)
    async def reject(self, sent: RawValue = _NOTHING) -> None:
        await self._decide_raw(from_signal(False, _typed(sent)))

    @workflow.signal(name=names.ARRIVING_SIGNAL)
    def arriving(self) -> None:
        self._lifecycle.arrivals += 1

    @workflow.signal(name=names.UPLOADED_SIGNAL)
    async def uploaded(self, generation: int) -> None:
        await self._note_upload(generation)

    @workflow.signal(name=names.RECHECK_SIGNAL)
    async def recheck(self) -> None:
        """The catalog shows another state. A save finds out whether this run is stale."""
        await self._record.ready()
        await self._record.change()

    @workflow.signal(name=names.WAKE_SIGNAL)
    async def wake(self) -> None:
        """A pause has ended, or a retention rule or a second sweep is due."""
        await self._record.ready()
        self._lifecycle.publisher.woken = True
        await self._tidied()
        if self._state in AT_REST:
            await self._record.change(tidying=True)

    @_command(names.DECIDE_UPDATE)
    async def decide(self, decision: Decision) -> Answer:
        return self._answer(await self._review.decide(decision))

    @_command(names.CANCEL_UPDATE)
    async def cancel(self, actor: str) -> Answer:
        if self._record.job.contested and self._record.asset.revision == self._record.asset.live_revision:
            message = "The asset is under review for a report. Only a decision or a withdrawal ends that."
            return self._answer(Problem(code=Code.WRONG_STATE, message=message))
        return self._answer() if await self._stop(actor) else self._wrong_state("under way")

    @workflow.signal(name=names.STOP_SIGNAL)
    async def stop_signalled(self, _: RawValue = _NOTHING) -> None:
        await self._stop_raw()

    @_command(names.STOP_UPDATE)
    async def stop(self, actor: str) -> Answer:
        return self._answer() if await stop_recording(self._record, actor) else self._wrong_state("being recorded")

    @_command(names.RETRY_UPDATE)
    async def retry(self, retry: Retry) -> Answer:
        if self._state != State.SUSPENDED:
            return self._wrong_state("suspended")
        asset, fixed = self._record.asset, self._record.job.source_fixed
        if fixed and names_another_source(asset, retry.intake):
            message = "A revision has been approved, so the source cannot change. Submit a new asset."
            return self._answer(Problem(code=Code.WRONG_STATE, message=message))
        self._refetches = 0
        self._record.job = self._record.job.replace(flows=self._record.job.flows | retry.flows)
        state, changes = with_same_source(asset) if fixed else resumed(asset, retry.intake)
        await self._record.enter(state, event("retry", retry.actor), **changes)
        return self._answer()

    @_command(names.AMEND_UPDATE)
    async def amend(self, amend: Amend) -> Answer:
        if not self._record.asset.deleted:
            changes = amend.model_dump(exclude={"actor"}, exclude_none=True)
            await self._record.change(event("amend", amend.actor, **changes), **changes)
        return self._answer()

    @_command(names.REVISE_UPDATE)
    async def revise(self, revise: Revise) -> Answer:
        await self._tidied()
        if refusal := revising.refusal(self._record, revise):
            return self._answer(refusal)
        self._interrupt()
        await revising.revise(self._record, revise)
        return self._answer()

    # This and `delete` change nothing the second time, but must still wait for the takedown.
    @workflow.update(name=names.WITHDRAW_UPDATE)
    async def withdraw(self, actor: str) -> Answer:
        await self._record.ready()
        if self._state != State.WITHDRAWN:
            asset = self._record.asset
            if not (asset.live_revision or self._record.job.approved_proxy or revising.is_publishing(asset)):
                return self._wrong_state("published")
            self._interrupt()
            await revising.withdraw(self._record, actor)
        return await self._once_tidied()

    @workflow.update(name=names.DELETE_UPDATE)
    async def delete(self, actor: str) -> Answer:
        await self._record.ready()
        if self._record.asset.hold:
            await self._record.change(event("delete_refused", actor))
            return self._answer(Problem(code=Code.ON_HOLD, message=Code.ON_HOLD.message))
        if not self._record.asset.deleted:
            self._interrupt()
            await revising.delete(self._record, actor)
        return await self._once_tidied()

    @_command(names.REOPEN_UPDATE)
    async def reopen(self, remark: Remark) -> Answer:
        await self._tidied()
        if not (refusal := revising.reopen_refusal(self._record.asset)):
            self._interrupt()
            await revising.reopen(self._record, remark)
        return self._answer(refusal)

    @_command(names.REPORT_UPDATE)
    async def report(self, remark: Remark) -> Answer:
        if not self._record.asset.live_revision:
            return self._wrong_state("published")
        if not (refusal := revising.unknown_code(self._record.job.policy.review, remark.reason_code)):
            await revising.report(self._record, remark)
        return self._answer(refusal)

    @_command(names.SCHEDULE_UPDATE)
    async def schedule(self, schedule: Schedule) -> Answer:
        if self._state == State.PUBLISHED and schedule.release_at:
            return self._wrong_state("waiting to be published")
        said = event("schedule", schedule.actor, **schedule.model_dump(mode="json", exclude={"actor"}))
        await self._record.change(said, release_at=schedule.release_at)
        return self._answer()

    @_command(names.HOLD_UPDATE)
    async def hold(self, remark: Remark) -> Answer:
        hold = Act(actor=remark.actor, at=workflow.now(), reason=remark.reason)
        return await self._set_hold(hold, event("hold", remark.actor, reason=remark.reason))

    @_command(names.LIFT_HOLD_UPDATE)
    async def lift_hold(self, actor: str) -> Answer:
        return await self._set_hold(None, event("hold_lifted", actor))

    async def _set_hold(self, hold: Act | None, said: Event) -> Answer:
        """A sweep that is under way has stopped by the time of the answer, and starts again under the new terms."""
        if self._record.asset.deleted:
            return self._answer(Problem(code=Code.NOT_FOUND, message=Code.NOT_FOUND.message))
        sweep = self._work if (resting := self._state in AT_REST) else None
        if resting:
            self._interrupt()
        await self._record.change(said, hold=hold, tidying=resting)
        await workflow.wait_condition(lambda: not sweep or sweep.done())
        return self._answer()

    async def _once_tidied(self) -> Answer:
        """Whoever takes something down is answered when it is down."""
        await self._tidied()
        await workflow.wait_condition(lambda: self._record.saved)
        return self._answer()


def _typed(sent: RawValue) -> object:
    try:
        return json.loads(sent.payload.data)
    except ValueError:
        return None
