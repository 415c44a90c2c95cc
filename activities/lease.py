"""An activity's hold on its task. When heartbeats stop, Temporal hands the task on, and this attempt must end."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.service import RPCError

from rushes.model.errors import Code, RushesError

BEAT_SECONDS = 0.5  # a cancel reaches an activity in the reply to a heartbeat
_SLOWEST_BEAT = 5
_UNSTATED = timedelta(seconds=10)  # a direct call has no heartbeat timeout if it may last no longer than this


class Lease:
    """It lasts while the worker runs. A `strict` one lasts only while Temporal also answers."""

    def __init__(self, progress: Callable[[], float], strict: bool) -> None:
        self._progress, self._strict = progress, strict
        self._seconds = (activity.info().heartbeat_timeout or _UNSTATED).total_seconds()
        self._now = asyncio.get_running_loop().time
        self._limit, self._since = asyncio.timeout(None), self._now()

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        await self._begin()
        jobs = [self._beat(), self._keep_confirming()] if self._strict else [self._beat()]
        tasks = list(map(asyncio.create_task, jobs))
        try:
            async with self._limit:
                self._limit.reschedule(self._since + self._seconds)
                yield
        except Exception:
            if self._limit.expired():
                raise RushesError(Code.WORKER_LOST, "Its worker stood still, or was cut off from Temporal.") from None
            raise
        finally:
            for task in tasks:
                task.cancel()

    async def _begin(self) -> None:
        """A worker that was frozen gets tasks that others have long since done, and a later step may have undone.

        Its clock may just be wrong, so Temporal is asked.
        """
        on_its_way = (datetime.now(UTC) - activity.info().started_time).total_seconds()
        if on_its_way < self._seconds / 2:
            self._since -= max(0, on_its_way)
            return
        try:
            await self._confirm()
        except RPCError as error:
            raise RushesError(Code.WORKER_LOST, f"The task reached this worker too late: {error.message}") from None

    async def _beat(self) -> None:
        # This shows only that the worker lives. The runner watches ffmpeg, and sockets have their own timeouts.
        # In a large fleet they are most of Temporal's load, so a longer timeout makes them rarer.
        # Temporal cuts the timeout down to that of the whole attempt, which a flow can set very low.
        pause = min(max(BEAT_SECONDS, self._seconds / 20), _SLOWEST_BEAT, self._seconds / 3)
        while True:
            await asyncio.sleep(pause)
            activity.heartbeat(self._progress())
            if not self._strict:
                self._renew(self._now())

    async def _keep_confirming(self) -> None:
        sent = self._now()
        while True:
            await asyncio.sleep(sent + self._seconds / 4 - self._now())  # so there is time for another, if one hangs
            sent = self._now()
            with suppress(RPCError):
                await self._confirm()
                self._renew(sent)

    async def _confirm(self) -> None:
        """A heartbeat that waits for its answer. The SDK's own only log that they have failed."""
        handle = activity.client().get_async_activity_handle(task_token=activity.info().task_token)
        with suppress(AsyncActivityCancelledError):  # the SDK's next heartbeat brings the cancel
            await handle.heartbeat(self._progress(), rpc_timeout=timedelta(seconds=self._seconds / 2))

    def _renew(self, since: float) -> None:
        if self._now() < self._since + self._seconds:  # or else it has lapsed
            self._since = since
            self._limit.reschedule(since + self._seconds)
