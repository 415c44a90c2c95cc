"""The one workflow that runs every flow. Started again under the same id, it goes on from the step that failed."""

import asyncio

from temporalio import workflow

from activities.flows import FlowActivities
from rushes.flows.graph import graph_of
from rushes.model.asset import Problem
from rushes.model.errors import Code, RushesError
from rushes.model.flow import defined
from rushes.model.flow_run import FlowRun, Value
from rushes.model.flow_work import FLOW_WORKFLOW, RESUME_UPDATE, RUN_QUERY, Answering, Order, Result
from rushes.tasks import together
from workflows.flows.board import Board
from workflows.flows.failures import is_fatal, passed_on, problem_in
from workflows.flows.interpreter import Interpreter
from workflows.flows.values import local
from workflows.steps import within


@workflow.defn(name=FLOW_WORKFLOW)
class FlowWorkflow:
    def __init__(self) -> None:
        self._board: Board | None = None
        self._interpreter: Interpreter | None = None

    @workflow.run
    async def run(self, order: Order) -> Result:
        opened, place = await local(FlowActivities.open_run, order, attempts=0), order.place
        run, bundle = opened.run, order.bundle or opened.bundle
        if run.state == "succeeded":
            return Result(output=run.value("output"), verdicts=run.verdicts)
        assert bundle
        definition = bundle.flows[order.flow]
        about = {"id": place.run_id, "hook": place.hook, "tenant": place.tenant}
        scope = {"input": order.input, "asset": Value(data=place.asset_fields), "run": Value(data=about)}
        board = self._board = Board(run, graph_of(definition), scope)
        try:
            result = await self._interpret(order, definition, board)
        except asyncio.CancelledError:
            await board.close(run.replace(state="cancelled"))
            raise
        except Exception as error:
            await board.close(run.replace(state="failed", error=problem_in(error), fatal=is_fatal(error)))
            raise passed_on(error) from None
        await board.close(run.holding(output=result.output).replace(state="succeeded", verdicts=result.verdicts))
        return result

    async def _interpret(self, order: Order, definition: str, board: Board) -> Result:
        flow = defined(definition)
        if flow.inputs:
            given = (order.place, order.flow, definition, order.input)
            board.scope["input"] = await local(FlowActivities.complete_input, *given)
        interpreter = self._interpreter = Interpreter(order.flow, graph_of(definition), order.place, board)
        seconds, ended = min(flow.timeout_seconds, order.timeout_seconds or flow.timeout_seconds), asyncio.Event()

        async def steps() -> Result:
            result = await interpreter.run()
            ended.set()
            return result

        async def clock() -> None:
            if not await within(seconds, "the run's timeout", ended.is_set):
                at = ", ".join(name for name, step in board.steps.items() if step.started_at and not step.ended_at)
                raise RushesError(Code.TIMED_OUT, f"The run was still at {at} after {seconds:g} s.")

        result: Result = (await together(steps(), clock()))[0]
        return result

    @workflow.query(name=RUN_QUERY)
    def state(self) -> FlowRun | None:
        return self._board.run if self._board else None

    @workflow.update(name=RESUME_UPDATE)
    def resume(self, given: Answering) -> Problem | None:
        if not self._interpreter:
            return Problem(code=Code.WRONG_STATE, message="The run is not waiting.")
        return self._interpreter.waiting.answer(given)
