"""Running a flow's graph: each step as soon as those before it have ended."""

from collections.abc import Iterable

from temporalio import workflow
from temporalio.exceptions import FailureError

from rushes.flows.graph import Node
from rushes.model.errors import Route, RushesError
from rushes.model.flow import Step
from rushes.model.flow_run import StepRun, Value, Verdicts
from rushes.model.flow_work import Place, Result
from rushes.tasks import together
from workflows.flows import routing
from workflows.flows.actions import Performer
from workflows.flows.board import ENDED, Board
from workflows.flows.effects import affect
from workflows.flows.failures import passed_on, problem_in
from workflows.flows.foreach import Foreach, loop_of
from workflows.flows.values import holds, value_of
from workflows.flows.waiting import Waiting
from workflows.window import BATCH

_ITEMS_HERE = 3 * BATCH  # over all of a run's steps; the others go to child workflows


class _Returned(Exception):
    def __init__(self, output: Value) -> None:
        self.output = output


class Interpreter:
    def __init__(self, flow: str, nodes: dict[str, Node], place: Place, board: Board) -> None:
        self._flow, self._nodes, self._place, self._board = flow, nodes, place, board
        self.waiting = Waiting(board)
        self._room = _ITEMS_HERE
        self._followers = {name: [other for other, node in nodes.items() if name in node.after] for name in nodes}

    async def run(self) -> Result:
        """A `return`, or a failure that nothing handles, stops the other steps."""
        output, verdicts = Value(), Verdicts()
        try:
            await self._run_all(self._take_ready(self._nodes))
        except _Returned as returned:
            output = returned.output
        for step in self._board.steps.values():
            verdicts = verdicts.then(step.verdicts)
        return Result(output=output, verdicts=verdicts)

    def _take_ready(self, candidates: Iterable[str]) -> list[str]:
        steps = self._board.steps
        pending = (name for name in candidates if steps[name].state == "pending")
        ready = [name for name in pending if all(steps[each].state in ENDED for each in self._nodes[name].after)]
        for name in ready:
            self._board.change(name, state="running", started_at=workflow.now())
        return ready

    async def _run_all(self, ready: list[str]) -> None:
        """A step that ends starts those that it has made ready. A chain of steps so stays in one task."""
        while len(ready) == 1:
            await self._step(ready[0])
            ready = self._take_ready(self._followers[ready[0]])
        await together(*(self._run_all([name]) for name in ready))

    async def _step(self, name: str) -> None:
        board, step, place = self._board, self._nodes[name].step, self._place.below(name)
        try:
            if not self._is_reached(name) or (step.if_ and not await holds(place, step.if_, board.scope)):
                return board.end(board.steps[name].replace(state="skipped", started_at=None))
            result = await self._perform(name, step, place)
        except Exception as error:  # whatever it is, it must not hold the run in silence
            return self._route(board.steps[name], step, error)
        done = {field: getattr(result, field) for field in ("log", "verdicts", "error", "chosen")}
        board.end(
            board.steps[name].holding(output=result.output, findings=result.findings).replace(state="succeeded", **done)
        )
        if step.kind == "return":
            raise _Returned(result.output)
        return None

    def _is_reached(self, name: str) -> bool:
        node, steps = self._nodes[name], self._board.steps
        sent = not node.senders or any(name in steps[sender].chosen for sender in node.senders)
        wanted = (steps[each].state == "succeeded" or name in steps[each].chosen for each in node.needs)
        return sent and (not node.needs or any(wanted))

    def _route(self, run: StepRun, step: Step, error: Exception) -> None:
        problem = problem_in(error)
        failed = run.replace(error=problem.replace(log=()), log=problem.log)
        if handler := step.handlers.get(problem.code):
            return self._board.end(failed.replace(state="handled", chosen=(handler,)))
        self._board.end(failed.replace(state="failed"))
        route = step.errors.get(problem.code)
        raise passed_on(error, run.name, route == Route.FAIL if route else None) from None

    async def _perform(self, name: str, step: Step, place: Place) -> Result:
        board = self._board
        performer = Performer(step, lambda run_id: board.change(name, sub_run=run_id))
        if step.foreach is not None:
            return await self._foreach(name, step, place)
        if step.kind in ("call", "flow", "pass"):
            return await performer.perform(place, board.scope)
        try:
            return await self._control(name, step, place)
        except (FailureError, RushesError) as error:
            return await performer.fall_back(error, place, board.scope)

    async def _control(self, name: str, step: Step, place: Place) -> Result:
        scope = self._board.scope
        if step.choice:
            return await routing.choose(step, place, scope)
        if step.split:
            return await routing.split(step, f"{self._flow}/{name}", place, scope)
        if step.suspend:
            return await self.waiting.suspend(name, step, place)
        if step.asset:
            return await affect(step.asset, self._flow, place, scope)
        return Result(output=await value_of(place, step.return_, scope))

    async def _foreach(self, name: str, step: Step, place: Place) -> Result:
        board, loop = self._board, await loop_of(step, place, self._board.scope)
        board.change(name, items=loop.stop)
        if here := loop.stop <= min(BATCH, self._room):
            self._room -= loop.stop
        counting = Foreach(loop, lambda more: board.change(name, items_done=board.steps[name].items_done + more))
        return await counting.whole(here)
