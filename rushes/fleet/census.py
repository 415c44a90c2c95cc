"""What waits and what runs on each queue, by Temporal's queue statistics and its workers' heartbeats."""

import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from datetime import timedelta

from temporalio.api.enums.v1 import WorkerStatus
from temporalio.api.worker.v1 import WorkerHeartbeat
from temporalio.api.workflowservice.v1 import DescribeTaskQueueResponse, ListWorkersRequest
from temporalio.client import Client
from temporalio.service import RPCError

from rushes.catalog.catalog import Catalog
from rushes.fleet.roster import Member
from rushes.model.errors import Code, RushesError
from rushes.model.fleet import Fleet, QueueLoad, Worker
from rushes.model.names import FETCH_QUEUE, IDLE_PRIORITY, Queue
from rushes.model.pools import is_build_queue
from rushes.tasks import bounded
from rushes.temporal import describe_queue

_SILENT_SECONDS = 15  # after which a worker counts as gone
_TIMEOUT = timedelta(seconds=5)
_TEMPORALS_OWN = "temporal-sys-"  # the server runs a worker in each namespace, for Schedules and batch jobs


async def census(client: Client, catalog: Catalog | None, expected: Iterable[str] = ()) -> Fleet:
    """Temporal cannot list its queues. These are the standard ones, the `expected`, and any that has had a worker."""
    overrides = await catalog.overrides.in_force() if catalog else {}
    running: dict[str, Counter[str]] = defaultdict(Counter)  # by queue, then by worker
    try:
        async for beat in _heartbeats(client):
            workers = running[beat.task_queue]
            if _is_running(beat):
                used = beat.activity_task_slots_info.current_used_slots
                workers[_name(beat.worker_identity)] += used + beat.workflow_task_slots_info.current_used_slots
        always = [*Queue, FETCH_QUEUE, *expected, *overrides]
        names = list(dict.fromkeys([*always, *sorted(running)]))
        described = await bounded(names, 8, lambda name: describe_queue(client, name, stats=True))
    except RPCError as error:
        raise RushesError(Code.UNAVAILABLE, "Temporal does not answer.") from error
    for name in names:
        if (shared := _shared_queue(name)) != name:
            running[shared].update(running[name])
            running[name] = Counter(dict.fromkeys(running[name], 0))  # its workers stay: they do serve it
    loads = (_load(name, found, running[name]) for name, found in zip(names, described, strict=True))
    served = {name for name in names if running[name] and not is_build_queue(name)}
    shown = (load for load in loads if load.name in always or load.name in served or load.backlog)
    return Fleet(queues=[load.replace(override=overrides.get(load.name)) for load in shown])


async def is_served(client: Client, queue: str) -> bool:
    return bool(await count_workers(client, queue))


async def count_workers(client: Client, queue: str) -> int:
    running: dict[str, bool] = {}
    async for beat in _heartbeats(client):
        if beat.task_queue == queue:  # a restarted container can have the name of the one that died
            name = _name(beat.worker_identity)
            running[name] = running.get(name, False) or _is_running(beat)
    for poller in (await describe_queue(client, queue)).pollers:  # a new worker polls before its first heartbeat
        running.setdefault(_name(poller.identity), time.time() - poller.last_access_time.seconds < _SILENT_SECONDS)
    return sum(running.values())


def _name(identity: str) -> str:
    """A poll has the worker's identity. A heartbeat has its client's, which is only the first word of that."""
    return identity.partition(" ")[0]


def _is_running(beat: WorkerHeartbeat) -> bool:
    silent = time.time() - beat.heartbeat_time.seconds > _SILENT_SECONDS
    return not silent and beat.status == WorkerStatus.WORKER_STATUS_RUNNING


def _shared_queue(name: str) -> str:
    """QUEUE@BUILD holds what only one ffmpeg build may encode. No new worker can help with its backlog."""
    return name.partition("@")[0] if is_build_queue(name) else name


async def _heartbeats(client: Client) -> AsyncIterator[WorkerHeartbeat]:
    request = ListWorkersRequest(namespace=client.namespace, page_size=1000)
    while True:
        page = await client.workflow_service.list_workers(request, timeout=_TIMEOUT)
        for found in page.workers_info:  # its successor, `workers`, has no slots
            if not found.worker_heartbeat.task_queue.startswith(_TEMPORALS_OWN):
                yield found.worker_heartbeat
        if not page.next_page_token:
            return
        request.next_page_token = page.next_page_token


def _load(name: str, found: DescribeTaskQueueResponse, running: Counter[str]) -> QueueLoad:
    members = {member.name: member for poller in found.pollers if (member := Member.parse(poller.identity))}
    urgent = [stats for key, stats in found.stats_by_priority_key.items() if key != IDLE_PRIORITY]
    idle_work = 0
    if idle := found.stats_by_priority_key.get(IDLE_PRIORITY):
        # Temporal does not say what priority a running task has, only in what shares it has lately handed them out.
        handed = idle.tasks_dispatch_rate + sum(stats.tasks_dispatch_rate for stats in urgent)
        idle_work = idle.approximate_backlog_count + int(running.total() * (idle.tasks_dispatch_rate / (handed or 1)))
    workers = [_worker(worker, members.get(worker), count) for worker, count in sorted(running.items())]
    return QueueLoad(
        name=name,
        backlog=found.stats.approximate_backlog_count,
        oldest_seconds=max((stats.approximate_backlog_age.ToMilliseconds() for stats in urgent), default=0) / 1000,
        running=running.total(),
        idle_work=idle_work,
        workers=workers,
        slots=sum(worker.slots or 0 for worker in workers),
    )


def _worker(name: str, member: Member | None, running: int) -> Worker:
    stated = {"slots": member.slots, "device": member.device} if member else {}
    return Worker(name=name, running=running, **stated)
