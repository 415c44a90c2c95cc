"""What a workflow asks about the fleet. These run as local activities on the control queue."""

from datetime import UTC, datetime

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client

from rushes.fleet.census import is_served
from rushes.fleet.roster import Member
from rushes.model.work import Done
from rushes.temporal import describe_queue


class FleetActivities:
    def __init__(self, client: Client) -> None:
        self._client = client

    @activity.defn
    async def running_tasks(self) -> dict[str, Done]:
        """The calling run's activities that a worker is at: where, and for how long so far."""
        run = await self._client.get_workflow_handle(activity.info().workflow_id or "").describe()
        now = datetime.now(UTC)
        return {
            task.activity_id: Done(
                host=worker.host, seconds=(now - task.last_started_time.ToDatetime(UTC)).total_seconds()
            )
            for task in run.raw_description.pending_activities
            if task.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED
            and (worker := Member.parse(task.last_worker_identity))
        }

    @activity.defn
    async def has_workers(self, queue: str) -> bool:
        return await is_served(self._client, queue)

    @activity.defn
    async def longest_wait(self, queue: str, priority: int) -> float:
        """Of the tasks that would go before a new one of this priority."""
        by_priority = (await describe_queue(self._client, queue, stats=True)).stats_by_priority_key
        ages = (stats.approximate_backlog_age for key, stats in by_priority.items() if key <= priority)
        return max((age.ToMilliseconds() / 1000 for age in ages), default=0)
