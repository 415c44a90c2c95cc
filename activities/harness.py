"""What every activity gets: a log context, heartbeats, and errors that the workflow can route."""

import asyncio
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from rushes.model.errors import Code, RushesError

log = structlog.get_logger()
BEAT_SECONDS = 0.5  # a cancel reaches an activity in the reply to a heartbeat
# These mostly come of the input or of a bug, so a person should hear of them soon.
_LIKELY_TO_RECUR = (Code.FFMPEG_FAILED, Code.BAD_OUTPUT)


@dataclass
class _Progress:
    done: float = 0


_progress: ContextVar[_Progress] = ContextVar("progress")


def report(done: float) -> None:
    """Say how much of the asset's present state this activity has done. It rides on the next heartbeat."""
    _progress.get(_Progress()).done = done


class Harness(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next)


class _Inbound(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info, started = activity.info(), time.monotonic()
        structlog.contextvars.bind_contextvars(
            asset=(info.workflow_id or "").partition("/")[0],
            workflow=info.workflow_id,
            activity=info.activity_type,
            attempt=info.attempt,
        )
        _progress.set(progress := _Progress())
        beating = None if info.is_local else asyncio.create_task(_beat(progress))
        try:
            result = await super().execute_activity(input)
        except RushesError as error:
            log.warning("failed", code=error.code.value, cause=error.message, ffmpeg=error.log)
            enough = error.code in _LIKELY_TO_RECUR and info.attempt >= 3
            raise ApplicationError(error.message, error.log, type=error.code.value, non_retryable=enough) from None
        except Exception as error:
            log.exception("failed", code=Code.INTERNAL.value)
            raise ApplicationError(f"{type(error).__name__}: {error}", type=Code.INTERNAL.value) from error
        finally:
            if beating:
                beating.cancel()
        if not info.is_local:
            log.info("done", seconds=round(time.monotonic() - started, 3))
        return result


async def _beat(progress: _Progress) -> None:
    # This shows only that the worker lives. The runner watches ffmpeg, and sockets have their own timeouts.
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        activity.heartbeat(progress.done)
