"""Running activities under a policy, and reading their failures."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError, TimeoutError

from rushes.model.asset import Problem
from rushes.model.errors import VERDICTS_ON_BYTES, Code, Route
from rushes.model.policy import Policy
from rushes.tasks import together

_LONGEST_BACKOFF = 60  # times the first
_TENANT_IN_KEY = 61  # of 64 bytes


async def step[T](
    method: Callable[..., Awaitable[T]],
    *arguments: Any,
    policy: Policy,
    queue: str,
    summary: str,
    hours: float,
    until_done: bool = False,
    patience: float | None = None,
    priority: int | None = None,
    weight: int = 1,
    name: str | None = None,
) -> T:
    """`hours` bounds one attempt. Heartbeats find a dead worker long before that.

    With `patience`, it fails when no worker has taken it for so many seconds. Without `priority`, it has the run's.
    """
    final = [code for code in Code if policy.route(code) != Route.RETRY or code in VERDICTS_ON_BYTES]
    start = partial(
        workflow.start_activity_method,
        method,
        args=arguments,
        task_queue=queue,
        summary=summary,
        activity_id=name,
        priority=_priority(priority, weight),
        start_to_close_timeout=timedelta(hours=hours),
        schedule_to_start_timeout=timedelta(seconds=patience) if patience else None,
        heartbeat_timeout=timedelta(seconds=policy.heartbeat_seconds),
        retry_policy=retries(policy.backoff_seconds, 0 if until_done else policy.attempts, [*final, Code.OTHER_BUILD]),
        # What follows a cancel sweeps the store, so the activity must have stopped writing.
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    result: T = await not_handed_back(start)
    return result


def retries(backoff_seconds: float, attempts: int, final: Iterable[str]) -> RetryPolicy:
    """With 0 attempts, no error is final. Temporal would count a hand-back, so `not_handed_back` takes those."""
    return RetryPolicy(
        initial_interval=timedelta(seconds=backoff_seconds),
        maximum_interval=timedelta(seconds=backoff_seconds * _LONGEST_BACKOFF),
        maximum_attempts=attempts,
        non_retryable_error_types=list(map(str, [*final, Code.HANDED_BACK])) if attempts else [],
    )


def _priority(priority: int | None, weight: int) -> Priority:
    """A fairness key has one weight, so a tenant has a key for each."""
    tenant = workflow.info().priority.fairness_key
    if weight == 1 or not tenant:
        return Priority(priority)
    return Priority(priority, f"{tenant[:_TENANT_IN_KEY]}/{weight}", weight)


async def not_handed_back(start: Callable[[], Awaitable[Any]]) -> Any:
    """A task that its worker gave back starts afresh, with all its attempts."""
    while True:
        try:
            return (await together(start()))[0]
        except FailureError as error:
            if problem_of(error).code != Code.HANDED_BACK:
                raise


async def look[T](method: Callable[..., Awaitable[T]], *arguments: Any) -> T | None:
    """A local activity that only informs a choice. None if it has no answer."""
    once: dict[str, Any] = {
        "start_to_close_timeout": timedelta(seconds=8),
        "retry_policy": RetryPolicy(maximum_attempts=1),
    }
    with suppress(FailureError):
        result: T = (await together(workflow.start_local_activity_method(method, args=arguments, **once)))[0]
        return result
    return None


async def within(seconds: float, summary: str, condition: Callable[[], bool]) -> bool:
    """Whether the condition came true in time."""
    try:
        # On its own, a wait with a timeout swallows a cancel that comes in the same moment as the condition.
        await together(workflow.wait_condition(condition, timeout=seconds, timeout_summary=summary))
    except asyncio.TimeoutError:  # noqa: UP041 (the bare name is Temporal's here)
        return False
    return True


def problem_of(error: BaseException) -> Problem:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return Problem(code=Code.WORKER_LOST, message=Code.WORKER_LOST.message)
        if isinstance(cause, ApplicationError) and cause.type in list(Code):
            log = cause.details[0] if cause.details else ()
            return Problem(code=Code(cause.type), message=cause.message, log=log)
        error, cause = cause, cause.__cause__
    return Problem(code=Code.INTERNAL, message=error.message if isinstance(error, FailureError) else str(error))


def failure(problem: Problem) -> ApplicationError:
    return ApplicationError(problem.message, list(problem.log), type=problem.code.value, non_retryable=True)
