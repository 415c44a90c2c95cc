"""Prometheus metrics of a worker's activities."""

import asyncio
import time
from typing import Any

from prometheus_client import Counter, Gauge, Histogram
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from rushes.model.errors import Code
from rushes.model.work import Task

_LABELS = ("queue", "step")
_BUCKETS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 900, 3600)
_CODES = frozenset(Code)
ENDED = Counter("rushes_steps", "Attempts that have ended, by ok, cancelled or error code.", (*_LABELS, "outcome"))
SECONDS = Histogram("rushes_step_seconds", "How long an attempt ran.", _LABELS, buckets=_BUCKETS)
WAITED = Histogram("rushes_step_wait_seconds", "How long an attempt was queued.", _LABELS, buckets=_BUCKETS)
RUNNING = Gauge("rushes_steps_running", "Attempts under way.", _LABELS)


class StepMetrics(Interceptor):
    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Measured(next)


class _Measured(ActivityInboundInterceptor):
    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info, started = activity.info(), time.monotonic()
        kinds = [argument.kind for argument in input.args if isinstance(argument, Task)]
        labels = info.task_queue, "_".join([info.activity_type, *kinds])
        WAITED.labels(*labels).observe(
            max(0, (info.started_time - info.current_attempt_scheduled_time).total_seconds())
        )
        outcome = "ok"
        try:
            with RUNNING.labels(*labels).track_inprogress():
                return await super().execute_activity(input)
        except asyncio.CancelledError:
            outcome = "cancelled"
            raise
        except Exception as error:
            coded = isinstance(error, ApplicationError) and error.type in _CODES and error.type
            outcome = coded or Code.INTERNAL.value
            raise
        finally:
            ENDED.labels(*labels, outcome).inc()
            SECONDS.labels(*labels).observe(time.monotonic() - started)
