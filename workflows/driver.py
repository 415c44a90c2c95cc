"""Driving an asset until it is idle: one piece of work at a time, with what goes wrong routed by the policy."""

import asyncio
from collections.abc import Callable

from temporalio import workflow
from temporalio.exceptions import FailureError

from rushes.model import names
from rushes.model.asset import Asset, Intake, Problem
from rushes.model.errors import VERDICTS_ON_BYTES, Route
from rushes.model.job import Job
from rushes.model.state import AT_REST, State
from workflows.lifecycle import Lifecycle
from workflows.record import Record, event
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

    async def _drive(self, job: Job) -> Asset:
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
