"""One direct call of a function. It is tried once, since whoever waits for it can decide about a second."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, TimeoutError, TimeoutType

from activities.flows import FlowActivities
from rushes.model.asset import Problem
from rushes.model.errors import Code
from rushes.model.function import CALL_ACTIVITY, CALL_WORKFLOW, DirectCall, FunctionId, Outcome
from workflows.steps import failure, look, problem_of

_HEARTBEAT = timedelta(seconds=10)
_FIRST_POLL_SECONDS = 2  # for a worker that is just starting


@workflow.defn(name=CALL_WORKFLOW)
class CallWorkflow:
    @workflow.run
    async def run(self, direct: DirectCall) -> Outcome:
        function = FunctionId.of(direct.call.function)
        try:
            outcome: Outcome = await workflow.execute_activity(
                CALL_ACTIVITY,
                direct.call,
                result_type=Outcome,
                task_queue=function.queue,
                summary=str(function),
                schedule_to_close_timeout=timedelta(seconds=direct.timeout_seconds),
                schedule_to_start_timeout=None if direct.served else timedelta(seconds=_FIRST_POLL_SECONDS),
                heartbeat_timeout=_HEARTBEAT if direct.timeout_seconds > _HEARTBEAT.seconds else None,
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
        except ActivityError as error:
            raise failure(_problem(error, function, direct)) from None
        if asset := direct.call.asset:
            await look(FlowActivities.count_extras, direct.call.tenant, asset.id)  # or else the next count has it
        return outcome


def _problem(error: ActivityError, function: FunctionId, direct: DirectCall) -> Problem:
    if not isinstance(error.cause, TimeoutError) or error.cause.type == TimeoutType.HEARTBEAT:
        return problem_of(error)
    if error.cause.type != TimeoutType.SCHEDULE_TO_START:
        return Problem(code=Code.TIMED_OUT, message=f"{function} did not finish in {direct.timeout_seconds:g} s.")
    message = f"No worker was free for {function}. Start one: rushes worker --queue {function.queue}"
    return Problem(code=Code.UNAVAILABLE, message=message)
