"""How deep each task queue is, and who serves it."""

from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError

from rushes.model.console import QueueLoad, Worker
from rushes.model.errors import Code, RushesError
from rushes.model.names import Queue
from rushes.tasks import bounded


async def queue_loads(client: Client) -> list[QueueLoad]:
    try:
        return await bounded(Queue, len(Queue), lambda queue: _load(client, queue))
    except RPCError as error:
        raise RushesError(Code.UNAVAILABLE, "Temporal does not answer.") from error


async def _load(client: Client, queue: Queue) -> QueueLoad:
    kind = TaskQueueType.Value(f"TASK_QUEUE_TYPE_{'WORKFLOW' if queue == Queue.CONTROL else 'ACTIVITY'}")
    request = DescribeTaskQueueRequest(
        namespace=client.namespace, task_queue=TaskQueue(name=queue), task_queue_type=kind, report_stats=True
    )
    found = await client.workflow_service.describe_task_queue(request, timeout=timedelta(seconds=5))
    return QueueLoad(
        name=queue,
        backlog=found.stats.approximate_backlog_count,
        oldest_seconds=found.stats.approximate_backlog_age.ToSeconds(),
        workers=[_worker(identity) for identity in sorted(poller.identity for poller in found.pollers)],
    )


def _worker(identity: str) -> Worker:
    name, *words = identity.split(" ")
    stated = dict(word.split("=", 1) for word in words if "=" in word)
    slots = stated.get("slots", "")
    return Worker(name=name, slots=int(slots) if slots.isdecimal() else None, device=stated.get("device"))
