"""Keeping a slot for a moment after a task that overtook a backlog.

Its title's next task is queued only when it has ended. By then the slot would have gone to a long chunk of the backlog,
and a short title would wait for a chunk at each of its steps.
"""

import time
from collections import deque
from typing import Any, NamedTuple

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from workers.slots import Slots

_KEEP_SECONDS = 0.2  # for the workflow to hear of the result and queue what follows
_BACKLOG_SECONDS = 1
_RECENT_SECONDS = 60


class _Taken(NamedTuple):
    claim: tuple[str, int | None]  # tenant and priority
    waited: float
    at: float


class Overtaking(Interceptor):
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._taken: deque[_Taken] = deque(maxlen=64)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self._slots, self._overtook(activity.info()))

    def _overtook(self, info: activity.Info) -> bool:
        """Whether tasks of another tenant or priority have lately waited longer than this one."""
        claim = (info.priority.fairness_key or "").partition("/")[0], info.priority.priority_key
        waited, now = (info.started_time - info.current_attempt_scheduled_time).total_seconds(), time.monotonic()
        self._taken.append(_Taken(claim, waited, now))
        others = (each for each in self._taken if each.claim != claim and now - each.at < _RECENT_SECONDS)
        return any(each.waited > waited + _BACKLOG_SECONDS for each in others)


class _Inbound(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, slots: Slots, overtook: bool) -> None:
        super().__init__(next)
        self._slots, self._overtook = slots, overtook

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        result = await super().execute_activity(input)
        if self._overtook:
            self._slots.keep(_KEEP_SECONDS)
        return result
