"""What every activity gets: a log context, heartbeats, draining, and errors that the workflow can route."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from activities.lease import Lease
from rushes.model.errors import Code, RushesError

log = structlog.get_logger()
_AT_ONCE = timedelta(milliseconds=1)  # zero would mean the usual backoff
# These mostly come of the input or of a bug, so a person should hear of them soon.
_LIKELY_TO_RECUR = (Code.FFMPEG_FAILED, Code.BAD_OUTPUT)


@dataclass
class _Progress:
    done: float = 0
    share: float = 1


_progress: ContextVar[_Progress] = ContextVar("progress")


def report(done: float, share: float = 1) -> None:
    """Say how far this activity is, and what share of the asset's present state it is. It rides on a heartbeat."""
    progress = _progress.get(_Progress())
    progress.done, progress.share = done, share


@dataclass(frozen=True)
class Harness(Interceptor):
    grace_seconds: float = 0
    strict: bool = False  # whether activities stop when Temporal cannot be reached

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self)


class _HandedBack(Exception):
    pass


class _Inbound(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, harness: Harness) -> None:
        super().__init__(next)
        self._harness = harness

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info, started = activity.info(), time.monotonic()
        structlog.contextvars.bind_contextvars(
            asset=(info.workflow_id or "").partition("/")[0],
            workflow=info.workflow_id,
            activity=info.activity_type,
            attempt=info.attempt,
        )
        _progress.set(progress := _Progress())
        try:
            async with AsyncExitStack() as held:
                if not info.is_local:
                    await held.enter_async_context(_draining(progress, self._harness.grace_seconds))
                    lease = Lease(lambda: progress.done * progress.share, self._harness.strict)
                    await held.enter_async_context(lease.held())
                result = await super().execute_activity(input)
        except RushesError as error:
            log.warning("failed", code=error.code.value, cause=error.message, ffmpeg=error.log)
            enough = error.code in _LIKELY_TO_RECUR and info.attempt >= 3
            raise ApplicationError(error.message, error.log, type=error.code.value, non_retryable=enough) from None
        except _HandedBack:
            log.info("handed back", done=round(progress.done, 2))
            code = Code.HANDED_BACK.value
            raise ApplicationError("Its worker stopped.", type=code, next_retry_delay=_AT_ONCE) from None
        except Exception as error:
            log.exception("failed", code=Code.INTERNAL.value)
            raise ApplicationError(f"{type(error).__name__}: {error}", type=Code.INTERNAL.value) from error
        if not info.is_local:
            log.info("done", seconds=round(time.monotonic() - started, 3))
        return result


@asynccontextmanager
async def _draining(progress: _Progress, grace_seconds: float) -> AsyncIterator[None]:
    """When the worker stops, end the activity as soon as it looks unable to finish in the grace period."""
    started, limit = time.monotonic(), asyncio.timeout(None)

    async def watch() -> None:
        await activity.wait_for_worker_shutdown()
        deadline = time.monotonic() + grace_seconds
        while True:
            now, done = time.monotonic(), progress.done or 0.5  # one that reports nothing is taken to be halfway
            if now + (now - started) * max(0, 1 - done) / done >= deadline:
                return limit.reschedule(0)
            await asyncio.sleep(0.1)

    watching = asyncio.create_task(watch())
    try:
        async with limit:
            yield
    except Exception:
        if limit.expired():
            raise _HandedBack from None
        raise
    finally:
        watching.cancel()
