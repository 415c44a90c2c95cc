"""An asset's one workflow: the only writer of its state. It takes commands, and routes what goes wrong."""

import asyncio
import json
from collections.abc import Callable

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from rushes.model import names
from rushes.model.asset import Asset, Decision, Intake, Problem
from rushes.model.errors import VERDICTS_ON_BYTES, Code, Route
from rushes.model.job import Amend, Answer, Job, Retry, Revise
from rushes.model.state import AT_REST, State
from workflows import revising
from workflows.lifecycle import Lifecycle
from workflows.record import Record, event
from workflows.resume import resumed
from workflows.review import HistoryFull, Review, from_signal
from workflows.steps import failure, problem_of

_NOTHING = RawValue(Payload())


@workflow.defn(name=names.ASSET_WORKFLOW)
class AssetWorkflow:
    @workflow.init
    def __init__(self, job: Job) -> None:
        self._record = Record()
        self._review = Review(self._record, job.policy.review)
        self._lifecycle = Lifecycle(self._record, self._review)
        self._work: asyncio.Task[None] | None = None
        self._advanced = False
        self._refetches = 0

    @workflow.run
    async def run(self, job: Job) -> Asset:
        # A command can start a closed workflow again, so the state comes from the catalog and not from the input.
        await self._record.load(job.asset_id)
        while not (self._record.asset.idle and self._settled):
            await self._take_turn()
        if self._advanced and self._state == State.FAILED and self._record.asset.error:
            raise failure(self._record.asset.error)
        return self._record.asset

    @property
    def _state(self) -> State:
        return self._record.asset.state

    @property
    def _settled(self) -> bool:
        return workflow.all_handlers_finished() and self._record.saved

    async def _take_turn(self) -> None:
        """One thing at a time, each to its end: so a sweep never meets the files of the next revision."""
        if self._record.asset.idle:
            await self._until(lambda: self._settled or not self._record.asset.idle)
            return
        self._advanced |= self._state not in AT_REST
        task = self._work = asyncio.create_task(self._lifecycle.tidy() if self._state in AT_REST else self._advance())
        await self._until(task.done)
        try:
            if not task.cancelled():
                task.result()
        except HistoryFull:
            await self._until(lambda: self._settled or self._state in AT_REST)
            if self._state not in AT_REST:
                workflow.continue_as_new(self._record.job)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            try:
                await workflow.wait_condition(condition)
            except asyncio.CancelledError:  # a cancel from Temporal counts as ours does
                await self._stop(names.TEMPORAL_OPERATOR)

    def _interrupt(self) -> None:
        """Call it with the change of state, with no wait between: the work must never see that state."""
        if self._work:
            self._work.cancel()

    async def _advance(self) -> None:
        while self._state != State.FAILED:
            await workflow.wait_condition(lambda: self._state != State.SUSPENDED)
            if workflow.info().is_continue_as_new_suggested():
                raise HistoryFull
            try:
                return await self._lifecycle.run()
            except FailureError as error:
                await self._route(problem_of(error))
        return None

    async def _route(self, problem: Problem) -> None:
        """The activity's own retries are used up, or do not apply."""
        asset, policy = self._record.asset, self._record.job.policy
        route = policy.route(problem.code)
        may_refetch = problem.code in VERDICTS_ON_BYTES and asset.intake.link and self._refetches < policy.refetches
        if route == Route.RETRY and may_refetch:
            self._refetches += 1
            state, changes = resumed(asset.replace(error=problem), Intake())
            await self._record.enter(state, event("refetch", code=problem.code.value), **changes)
        else:
            await self._record.enter(State.FAILED if route == Route.FAIL else State.SUSPENDED, error=problem)

    async def _stop(self, actor: str) -> bool:
        if self._state in AT_REST:
            return False
        self._interrupt()
        await self._record.enter(State.CANCELLED, event("cancel", actor))
        return True

    async def _tidied(self) -> None:
        while self._record.asset.tidying:
            await workflow.wait_condition(lambda: not self._record.asset.tidying)

    def _answer(self, refusal: Problem | None = None) -> Answer:
        return Answer(asset=self._record.asset, refusal=refusal)

    def _wrong_state(self, needed: str) -> Answer:
        return self._answer(Problem(code=Code.WRONG_STATE, message=f"The asset is {self._state}, not {needed}."))

    @workflow.query(name=names.STATUS_QUERY)
    def status(self) -> Asset:
        window = self._lifecycle.transcode and self._lifecycle.transcode.window
        return self._record.asset.replace(progress=window.done) if window else self._record.asset

    # People type these inputs by hand. Taken raw, a malformed one is recorded instead of being dropped.
    @workflow.signal(name=names.APPROVE_SIGNAL)
    async def approve(self, sent: RawValue = _NOTHING) -> None:
        await self._review.decide(from_signal(True, _typed(sent)), raw=True)

    @workflow.signal(name=names.REJECT_SIGNAL)
    async def reject(self, sent: RawValue = _NOTHING) -> None:
        await self._review.decide(from_signal(False, _typed(sent)), raw=True)

    @workflow.signal(name=names.ARRIVING_SIGNAL)
    def arriving(self) -> None:
        self._lifecycle.arrivals += 1

    @workflow.signal(name=names.UPLOADED_SIGNAL)
    async def uploaded(self, generation: int) -> None:
        await self._record.ready()
        intake = self._record.asset.intake
        if generation == intake.generation and not intake.uploaded:
            await self._record.change(intake=intake.replace(uploaded=True))

    @workflow.update(name=names.DECIDE_UPDATE)
    async def decide(self, decision: Decision) -> Answer:
        return self._answer(await self._review.decide(decision))

    @workflow.update(name=names.CANCEL_UPDATE)
    async def cancel(self, actor: str) -> Answer:
        await self._record.ready()
        return self._answer() if await self._stop(actor) else self._wrong_state("under way")

    @workflow.update(name=names.RETRY_UPDATE)
    async def retry(self, retry: Retry) -> Answer:
        await self._record.ready()
        if self._state != State.SUSPENDED:
            return self._wrong_state("suspended")
        self._refetches = 0
        state, changes = resumed(self._record.asset, retry.intake)
        await self._record.enter(state, event("retry", retry.actor), **changes)
        return self._answer()

    @workflow.update(name=names.AMEND_UPDATE)
    async def amend(self, amend: Amend) -> Answer:
        await self._record.ready()
        if not self._record.asset.deleted:
            changes = amend.model_dump(exclude={"actor"}, exclude_none=True)
            await self._record.change(event("amend", amend.actor, **changes), **changes)
        return self._answer()

    @workflow.update(name=names.REVISE_UPDATE)
    async def revise(self, revise: Revise) -> Answer:
        await self._record.ready()
        await self._tidied()
        if refusal := revising.refusal(self._record, revise):
            return self._answer(refusal)
        self._interrupt()
        await revising.revise(self._record, revise)
        return self._answer()

    @workflow.update(name=names.WITHDRAW_UPDATE)
    async def withdraw(self, actor: str) -> Answer:
        await self._record.ready()
        if self._state != State.WITHDRAWN:
            if not self._record.asset.live_revision and not revising.is_publishing(self._record.asset):
                return self._wrong_state("published")
            self._interrupt()
            await revising.withdraw(self._record, actor)
        return await self._once_tidied()

    @workflow.update(name=names.DELETE_UPDATE)
    async def delete(self, actor: str) -> Answer:
        await self._record.ready()
        if not self._record.asset.deleted:
            self._interrupt()
            await revising.delete(self._record, actor)
        return await self._once_tidied()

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
