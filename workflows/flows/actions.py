"""Calling a function or a sub-flow, or passing a value: once for a step, or once for each item of a foreach."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache, partial
from typing import Any

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from rushes.flows.variables import Scope
from rushes.model.asset import Problem
from rushes.model.errors import Code, Route, RushesError
from rushes.model.flow import Action, Retry, Step
from rushes.model.flow_run import Value
from rushes.model.flow_work import FLOW_WORKFLOW, Order, Place, Result, derived_id, last_lines
from rushes.model.function import CALL_ACTIVITY, Call, FunctionId, Outcome
from rushes.storage import layout
from rushes.tasks import together
from workflows.flows.failures import problem_in
from workflows.flows.values import value_of
from workflows.steps import failure, not_handed_back, retries

_ATTEMPT_SECONDS = 3600
_HEARTBEAT = timedelta(seconds=10)
# Temporal's own names for the timeouts that it would retry.
_TIMEOUTS = {Code.TIMED_OUT: "TemporalTimeout:StartToClose", Code.WORKER_LOST: "TemporalTimeout:Heartbeat"}


class Performer:
    def __init__(self, step: Step, on_sub_run: Callable[[str], None] = lambda _: None) -> None:
        self._step, self._on_sub_run = step, on_sub_run

    async def perform(self, place: Place, scope: Scope) -> Result:
        """The fallback takes every error that `errors` does not send elsewhere."""
        step = self._step
        try:
            return await self._once(step, place, scope)
        except (FailureError, RushesError) as error:
            return await self.fall_back(error, place, scope)

    async def fall_back(self, error: Exception, place: Place, scope: Scope) -> Result:
        step, problem = self._step, problem_in(error)
        if not step.fallback or step.errors.get(problem.code, Route.RETRY) != Route.RETRY:
            raise error
        result = await self._once(step.fallback, place, scope)
        log = (*problem.log, f"Fallback, after {problem.code}: {problem.message}", *result.log)
        return result.replace(error=problem.replace(log=()), log=last_lines(log))

    async def _once(self, action: Action, place: Place, scope: Scope) -> Result:
        if action.kind == "pass":
            return Result(output=await value_of(place, action.pass_, scope))
        given = await value_of(place, action.with_, scope)
        return await (self._call(action, place, given) if action.call else self._sub_flow(action, place, given))

    async def _call(self, action: Action, place: Place, given: Value) -> Result:
        assert action.call
        call = Call(
            function=action.call,
            input=given.data or {},
            input_key=given.key,
            folder=f"{layout.flow_run(place.root_id, place.asset_id)}/calls/{place.path}",
            tenant=place.tenant,
            asset=place.asset,
            step=place.path,
            run=place.root_id,
        )
        start = partial(
            workflow.start_activity,
            CALL_ACTIVITY,
            call,
            result_type=Outcome,
            task_queue=action.queue or FunctionId.of(action.call).queue,
            summary=f"{place.path.partition('/')[2][-150:]}: {action.call}",
            priority=Priority(priority_key=action.priority),
            start_to_close_timeout=timedelta(seconds=action.timeout_seconds or _ATTEMPT_SECONDS),
            schedule_to_start_timeout=_span(action.wait_seconds),
            heartbeat_timeout=_HEARTBEAT,
            retry_policy=_retries(action.retry, tuple(self._step.errors.items())),
            # An erasure can follow a cancel, so the function must have stopped writing.
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        outcome: Outcome = await not_handed_back(start)
        findings = [finding.model_dump(mode="json") for finding in outcome.findings]
        return Result(
            output=Value(data=outcome.output, key=outcome.output_key),
            findings=Value(key=outcome.findings_key) if outcome.findings_key else Value(data=findings),
            log=last_lines(outcome.log),
        )

    async def _sub_flow(self, action: Action, place: Place, given: Value) -> Result:
        assert action.flow
        run_id = derived_id(place.run_id, place.path, action.flow, given.fingerprint())
        self._on_sub_run(run_id)
        order = Order(
            place=place.replace(run_id=run_id),
            flow=action.flow,
            input=given,
            parent=place.run_id,
            timeout_seconds=action.timeout_seconds,
        )
        return await run_flow(order, action.priority)


async def run_flow(order: Order, priority: int | None = None) -> Result:
    options = {"id": order.place.run_id, "static_summary": order.flow, "priority": Priority(priority_key=priority)}
    result: Result = await run_child(FLOW_WORKFLOW, order, result_type=Result, **options)
    return result


async def run_child(name: str, argument: object, **options: Any) -> Any:
    """The child of an earlier attempt can still be stopping, under the same id."""
    options["parent_close_policy"] = workflow.ParentClosePolicy.REQUEST_CANCEL
    for pause in (1, 2, 4, 8, 16, 32):
        with suppress(WorkflowAlreadyStartedError):
            return (await together(workflow.execute_child_workflow(name, argument, **options)))[0]
        await workflow.sleep(pause, summary="the last attempt ends")
    raise failure(Problem(code=Code.FLOW_FAILED, message=f"An earlier attempt at {options['id']} has not stopped."))


@lru_cache(maxsize=256)
def _retries(given: Retry | None, errors: tuple[tuple[Code, str], ...]) -> RetryPolicy:
    retry, routes = given or Retry(), dict(errors)
    final = [code for code in Code if routes.get(code, code.route) != Route.RETRY]
    timeouts = [_TIMEOUTS[code] for code in final if code in _TIMEOUTS]
    return retries(retry.backoff_seconds, retry.attempts, [*final, *timeouts])


def _span(seconds: float | None) -> timedelta | None:
    return timedelta(seconds=seconds) if seconds else None
