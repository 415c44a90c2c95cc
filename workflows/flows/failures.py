"""What went wrong in a step, in the lifecycle's own terms."""

from temporalio import exceptions

from rushes.model.asset import Problem
from rushes.model.errors import Code, RushesError
from rushes.model.flow_work import last_lines
from workflows.steps import problem_of

_MESSAGE_LETTERS = 1000


def problem_in(error: BaseException) -> Problem:
    cause = error.__cause__
    if isinstance(error, RushesError):
        problem = Problem(code=error.code, message=error.message)
    elif isinstance(cause, exceptions.CancelledError | exceptions.TerminatedError):
        problem = Problem(code=Code.FLOW_FAILED, message="The run was cancelled.")
    elif isinstance(cause, exceptions.TimeoutError) and cause.type == exceptions.TimeoutType.SCHEDULE_TO_START:
        problem = Problem(code=Code.TIMED_OUT, message="No worker took the call in time.")
    elif isinstance(cause, exceptions.TimeoutError) and cause.type == exceptions.TimeoutType.START_TO_CLOSE:
        problem = Problem(code=Code.TIMED_OUT, message=Code.TIMED_OUT.message)
    else:
        problem = problem_of(error)
    return problem.replace(message=problem.message[:_MESSAGE_LETTERS], log=last_lines(problem.log))


def is_fatal(error: BaseException) -> bool:
    """Whether a step, here or in a sub-flow, routed it to `fail`."""
    found = error if isinstance(error, exceptions.ApplicationError) else error.__cause__
    return isinstance(found, exceptions.ApplicationError) and list(found.details[1:]) == [True]


def passed_on(error: BaseException, where: str = "", fatal: bool | None = None) -> exceptions.ApplicationError:
    problem = problem_in(error)
    message = f"{where}: {problem.message}" if where else problem.message
    details = (list(problem.log), is_fatal(error) if fatal is None else fatal)
    return exceptions.ApplicationError(message, *details, type=problem.code.value, non_retryable=True)
