"""What every activity gets: a log context, heartbeats, draining, and errors that the workflow can route."""

import asyncio
import time
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from rushes.model.errors import Code, RushesError

log = structlog.get_logger()
BEAT_SECONDS = 0.5  # a cancel reaches an activity in the reply to a heartbeat
_SLOWEST_BEAT = 5
_AT_ONCE = timedelta(milliseconds=1)  # zero would mean the usual backoff
# These mostly come of the input or of a bug, so a person should hear of them soon.
_LIKELY_TO_RECUR = (Code.FFMPEG_FAILED, Code.BAD_OUTPUT)


@dataclass
class _Progress:
    done: float = 0
    share: float = 1
    lapsed: bool = False


_progress: ContextVar[_Progress] = ContextVar("progress")


def report(done: float, share: float = 1) -> None:
    """Say how far this activity is, and what share of the asset's present state it is. It rides on a heartbeat."""
    progress = _progress.get(_Progress())
    progress.done, progress.share = done, share


class Harness(Interceptor):
    def __init__(self, grace_seconds: float = 0) -> None:
        self._grace_seconds = grace_seconds

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self._grace_seconds)


class _Inbound(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, grace_seconds: float) -> None:
        super().__init__(next)
        self._grace_seconds = grace_seconds

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info, started = activity.info(), time.monotonic()
        structlog.contextvars.bind_contextvars(
            asset=(info.workflow_id or "").partition("/")[0],
            workflow=info.workflow_id,
            activity=info.activity_type,
            attempt=info.attempt,
        )
        _progress.set(progress := _Progress())
        limit = asyncio.timeout(None)
        beside = (
            () if info.is_local else (_beat(progress, limit), _drain(progress, started, self._grace_seconds, limit))
        )
        tasks = list(map(asyncio.create_task, beside))
        try:
            async with limit:
                await _confirm_if_late(info)
                result = await super().execute_activity(input)
        except RushesError as error:
            log.warning("failed", code=error.code.value, cause=error.message, ffmpeg=error.log)
            enough = error.code in _LIKELY_TO_RECUR and info.attempt >= 3
            raise ApplicationError(error.message, error.log, type=error.code.value, non_retryable=enough) from None
        except Exception as error:
            if progress.lapsed:
                log.warning("given up: this worker stood still for longer than its heartbeat timeout")
                raise ApplicationError(Code.WORKER_LOST.message, type=Code.WORKER_LOST.value) from None
            if limit.expired():
                log.info("handed back", done=round(progress.done, 2))
                raise ApplicationError(
                    "Its worker stopped.", type=Code.HANDED_BACK.value, next_retry_delay=_AT_ONCE
                ) from None
            log.exception("failed", code=Code.INTERNAL.value)
            raise ApplicationError(f"{type(error).__name__}: {error}", type=Code.INTERNAL.value) from error
        finally:
            for task in tasks:
                task.cancel()
        if not info.is_local:
            log.info("done", seconds=round(time.monotonic() - started, 3))
        return result


async def _confirm_if_late(info: activity.Info) -> None:
    """A worker that was frozen gets tasks that others have long since done, and a later step may have undone.

    Its clock may just be wrong, so Temporal is asked.
    """
    if info.heartbeat_timeout and datetime.now(UTC) - info.started_time > info.heartbeat_timeout:
        try:
            await activity.client().get_async_activity_handle(task_token=info.task_token).heartbeat(0)
        except RPCError as error:
            raise RushesError(Code.WORKER_LOST, f"The task reached this worker too late: {error.message}") from None


async def _beat(progress: _Progress, limit: asyncio.Timeout) -> None:
    # This shows only that the worker lives. The runner watches ffmpeg, and sockets have their own timeouts.
    allowed = (activity.info().heartbeat_timeout or timedelta.max).total_seconds()
    # In a large fleet they are most of Temporal's load, so a longer timeout makes them rarer.
    pause = min(max(BEAT_SECONDS, allowed / 20), _SLOWEST_BEAT) if activity.info().heartbeat_timeout else BEAT_SECONDS
    while True:
        last = time.monotonic()
        await asyncio.sleep(pause)
        if time.monotonic() - last > allowed:  # another has the task by now, so this one must not write any more
            progress.lapsed = True
            return limit.reschedule(0)
        activity.heartbeat(progress.done * progress.share)


async def _drain(progress: _Progress, started: float, grace_seconds: float, limit: asyncio.Timeout) -> None:
    """When the worker stops, end the activity as soon as it looks unable to finish in the grace period."""
    await activity.wait_for_worker_shutdown()
    deadline = time.monotonic() + grace_seconds
    while True:
        now, done = time.monotonic(), progress.done or 0.5  # one that reports nothing is taken to be halfway
        if now + (now - started) * max(0, 1 - done) / done >= deadline:
            return limit.reschedule(0)
        await asyncio.sleep(0.1)
