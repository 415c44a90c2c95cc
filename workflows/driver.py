"""Driving an asset until it is idle: one piece of work at a time, with what goes wrong routed by the policy."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

from temporalio import workflow
from temporalio.exceptions import FailureError

from rushes.model import names
from rushes.model.asset import Asset, Decision, Intake, Problem
from rushes.model.errors import VERDICTS_ON_BYTES, Route
from rushes.model.job import Handover, Job
from rushes.model.state import AT_REST, State
from workflows.lifecycle import Lifecycle
from workflows.record import Record, event
from workflows.recording import stop_recording
from workflows.resume import resumed
from workflows.review import HistoryFull, Review
from workflows.steps import failure, problem_of


class Driver:
    def __init__(self, job: Job) -> None:
        self._record = Record()
        self._review = Review(self._record, job.policy.review)
        self._lifecycle = Lifecycle(self._record, self._review)
        self._work: asyncio.Task[None] | None = None
        self._advanced = False
        self._refetches = 0
        self._job = job
        self._uploaded = self._stops = 0
        self._undecided: list[Decision] = []  # raw signals that are not on record yet

    async def _drive(self, job: Job) -> Asset:
        # A command can start a closed workflow again, so the state comes from the catalog and not from the input.
        await self._record.load(job.asset_id)
        self._give_way_if_stale()
        if handover := workflow.memo_value(names.HANDOVER_MEMO, None):
            await self._run_errand(self._take_over(Handover.model_validate(handover)))
        while not (self._record.asset.idle and self._settled):
            await self._take_turn()
        if self._advanced and self._state == State.FAILED and self._record.asset.error:
            raise failure(self._record.asset.error)
        return self._record.asset

    def _give_way_if_stale(self) -> None:
        if self._record.stale:
            handover = Handover(uploaded=self._uploaded)
            if not self._record.was_reset:  # which delivers once more what the catalog already has
                handover = handover.replace(stop=bool(self._stops), decisions=tuple(self._undecided))
            _start_afresh(self._job, handover)

    async def _take_over(self, handover: Handover) -> None:
        stops = [self._stop_raw()] if handover.stop else []
        await asyncio.gather(self._note_upload(handover.uploaded), *stops, *map(self._decide_raw, handover.decisions))
        if self._state in AT_REST:  # the stale run's activities may have left files
            await self._record.change(tidying=True)

    async def _note_upload(self, generation: int) -> None:
        self._uploaded = max(self._uploaded, generation)
        await self._record.ready()
        intake = self._record.asset.intake
        if generation == intake.generation and not intake.uploaded:
            await self._record.change(intake=intake.replace(uploaded=True))

    async def _stop_raw(self) -> None:
        self._stops += 1
        await stop_recording(self._record, names.TEMPORAL_OPERATOR)
        self._stops -= 1

    async def _decide_raw(self, decision: Decision) -> None:
        self._undecided.append(decision)
        await self._review.decide(decision, raw=True)
        self._undecided.remove(decision)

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
                _start_afresh(self._record.job)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition() and not self._record.stale:
            try:
                await workflow.wait_condition(lambda: condition() or self._record.stale)
            except asyncio.CancelledError:  # a cancel from Temporal counts as ours does
                await self._run_errand(self._stop(names.TEMPORAL_OPERATOR))
        self._give_way_if_stale()

    async def _run_errand(self, errand: Coroutine[Any, Any, object]) -> None:
        """Awaited directly, a change in a stale run would hold up the driver for ever."""
        task = asyncio.create_task(errand)
        await self._until(task.done)
        task.result()

    def _interrupt(self) -> None:
        """Call it with the change of state, with no wait between: the work must never see that state."""
        if self._work:
            self._work.cancel()

    async def _advance(self) -> None:
        while self._state != State.FAILED:
            await self._lifecycle.hooks.announce()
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
        may_refetch = problem.code in VERDICTS_ON_BYTES and asset.intake.fetched and self._refetches < policy.refetches
        if route == Route.RETRY and may_refetch and not self._record.job.source_fixed:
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


def _start_afresh(job: Job, handover: Handover | None = None) -> NoReturn:
    # Without a memo of its own the next run would inherit ours, and act on an old handover.
    workflow.continue_as_new(job, memo={names.HANDOVER_MEMO: handover})
