"""One look at a watched location. A Schedule starts it, on its interval and on the bucket's notifications."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from activities.watch import WatchActivities
from rushes.model import names
from rushes.model.work import Scan


@workflow.defn(name=names.WATCH_WORKFLOW)
class WatchWorkflow:
    @workflow.run
    async def run(self, name: str) -> Scan:
        first = await self._scan(name)
        if first.ripe_in_seconds is None:
            return first
        # A notification comes the moment a file lands, which is before it has settled.
        await workflow.sleep(first.ripe_in_seconds, summary="files settle")
        second = await self._scan(name)
        return second.replace(taken=first.taken + second.taken)

    async def _scan(self, name: str) -> Scan:
        return await workflow.execute_activity_method(
            WatchActivities.scan,
            name,
            task_queue=names.Queue.IO,
            summary=f"scan {name}",
            start_to_close_timeout=timedelta(hours=72),
            heartbeat_timeout=timedelta(seconds=20),
            retry_policy=RetryPolicy(maximum_attempts=3),  # the Schedule tries again in any case
        )
