"""An asset's one workflow: the only writer of its state. It takes commands, and routes what goes wrong."""

import asyncio
import json
from contextlib import suppress

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import FailureError

from rushes.model import names
from rushes.model.asset import Asset, Decision, Intake, Problem
from rushes.model.errors import VERDICTS_ON_BYTES, Code, Route
from rushes.model.job import Answer, Job, Retry
from rushes.model.state import AT_REST, State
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
        self._job = job
        self._record = Record()
        self._review = Review(self._record, job.policy.review)
        self._lifecycle = Lifecycle(job, self._record, self._review)
        self._work: asyncio.Task[None] | None = None
        self._refetches = 0

    @workflow.run
    async def run(self, job: Job) -> Asset:
        # A command can start a closed workflow again, so the state comes from the catalog and not from the input.
        await self._record.load(job.asset_id)
        if worked := self._state not in AT_REST:
            await self._work_until_at_rest()
        await self._settle()
        if worked and self._state == State.FAILED and self._record.asset.error:
            raise failure(self._record.asset.error)
        return self._record.asset

    @property
    def _state(self) -> State:
        return self._record.asset.state

    async def _work_until_at_rest(self) -> None:
        self._work = asyncio.create_task(self._advance())
        try:
            await asyncio.shield(self._work)
        except asyncio.CancelledError:
            await self._stop(names.TEMPORAL_OPERATOR)  # unless our own cancel did it, it came from Temporal
            with suppress(asyncio.CancelledError):
                await self._work
        except HistoryFull:
            await self._settle()
            if self._state != State.REJECTED:
                workflow.continue_as_new(self._job)
            await self._lifecycle.run()  # a rejection came in meanwhile, and a new run would take it as done
        if self._state in (State.CANCELLED, State.FAILED):
            await self._lifecycle.sweep()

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
        asset, policy = self._record.asset, self._job.policy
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
        assert self._work
        self._work.cancel()
        await self._record.enter(State.CANCELLED, event("cancel", actor))
        return True

    async def _settle(self) -> None:
        await workflow.wait_condition(lambda: workflow.all_handlers_finished() and self._record.saved)

    def _answer(self, refusal: Problem | None = None) -> Answer:
        return Answer(asset=self._record.asset, refusal=refusal)

    def _wrong_state(self, needed: str) -> Answer:
        return self._answer(Problem(code=Code.WRONG_STATE, message=f"The asset is {self._state}, not {needed}."))

    @workflow.query(name=names.STATUS_QUERY)
    def status(self) -> Asset:
        window = self._lifecycle.window
        return self._record.asset.replace(progress=window.done) if window else self._record.asset

    # People type these inputs by hand. Taken raw, a malformed one is recorded instead of being dropped.
    @workflow.signal(name=names.APPROVE_SIGNAL)
    async def approve(self, sent: RawValue = _NOTHING) -> None:
        await self._review.decide(from_signal(True, _typed(sent)), raw=True)

    @workflow.signal(name=names.REJECT_SIGNAL)
    async def reject(self, sent: RawValue = _NOTHING) -> None:
        await self._review.decide(from_signal(False, _typed(sent)), raw=True)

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


def _typed(sent: RawValue) -> object:
    try:
        return json.loads(sent.payload.data)
    except ValueError:
        return None
