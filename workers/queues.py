"""What runs on the control and io queues, and what the workers of all queues have in common."""

import re
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from datetime import timedelta
from importlib.metadata import version
from typing import Any

from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions
from temporalio.workflow import NondeterminismError

from activities.fleet import FleetActivities
from activities.flows import FlowActivities
from activities.foreach import ForeachActivities
from activities.harness import Harness
from activities.ingest import IngestActivities
from activities.lease import BEAT_SECONDS
from activities.publish import PublishActivities
from activities.record import RecordActivities
from activities.recording import RecordingActivities
from activities.revision import RevisionActivities
from activities.watch import WatchActivities
from rushes.catalog.catalog import Catalog
from rushes.gateway.runs import Runs
from rushes.gateway.service import Service
from rushes.media.runner import Runner
from rushes.model.errors import Code, RushesError
from rushes.model.fleet import IO_SLOTS
from rushes.model.function import QUEUE_PREFIX
from rushes.model.names import FETCH_QUEUE, Queue
from rushes.model.pools import POOL_NAME, pool_of, pool_queue
from rushes.settings import Settings
from rushes.storage.stores import Stores
from workers import toolchain
from workers.scratch import scratch_folder
from workflows.asset import AssetWorkflow
from workflows.call import CallWorkflow
from workflows.encoding import EncodingWorkflow
from workflows.flows.foreach import ForeachWorkflow
from workflows.flows.workflow import FlowWorkflow
from workflows.watch import WatchWorkflow

WORKFLOWS = [AssetWorkflow, CallWorkflow, WatchWorkflow, EncodingWorkflow, FlowWorkflow, ForeachWorkflow]
# Importing these anew for every run would cost more than the run. The sandbox still guards their calls.
RUNNER = SandboxedWorkflowRunner(restrictions=SandboxRestrictions.default.with_passthrough_all_modules())
_BUILD = version("rushes")


async def build_workers(
    settings: Settings, client: Client, stores: Stores, catalog: Catalog | None, queues: Collection[str]
) -> list[Worker]:
    """For those of the queues that do not encode. Only the control queue and watches need the catalog."""

    async def options(queue: str) -> dict[str, Any] | None:
        if queue == Queue.CONTROL:
            assert catalog
            return {
                "workflows": WORKFLOWS,
                "workflow_runner": RUNNER,
                # A run whose history is another release's fails. Stuck, it would hold up a takedown or a watch.
                "workflow_failure_exception_types": [NondeterminismError],
                "activities": activities_of(
                    FleetActivities(client),
                    RecordActivities(catalog),
                    FlowActivities(catalog, stores, Runs(client, catalog)),
                    ForeachActivities(stores),
                ),
                "no_remote_activities": True,
                # How long a signal waits for a worker that has died.
                "sticky_queue_schedule_to_start_timeout": timedelta(seconds=2),
            }
        if queue == FETCH_QUEUE:
            fetching = activities_of(IngestActivities(settings, stores), RecordingActivities(settings, stores, _runner))
            return {
                "activities": fetching,
                "max_concurrent_activities": IO_SLOTS,
                # Each open poll of a frozen worker swallows an attempt, while a live stream goes by.
                "activity_task_poller_behavior": PollerBehaviorSimpleMaximum(1),
            }
        if queue == Queue.IO:
            groups: list[object] = [IngestActivities(settings, stores), RevisionActivities(stores)]
            groups.append(PublishActivities(settings, stores))
            if catalog and settings.config:
                groups.append(WatchActivities(await Service.open(settings, catalog, stores, client)))
            return {"activities": activities_of(*groups), "max_concurrent_activities": IO_SLOTS}
        return None

    return [
        new_worker(settings, client, queue, **found)
        for queue in dict.fromkeys([*queues, FETCH_QUEUE] if Queue.IO in queues else queues)
        if (found := await options(queue))
    ]


@asynccontextmanager
async def _runner(settings: Settings) -> AsyncIterator[Runner]:
    ffmpeg = await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
    with scratch_folder(settings.scratch_root) as folder:
        yield Runner(ffmpeg, folder)


def new_worker(settings: Settings, client: Client, queue: str, **options: Any) -> Worker:
    options.setdefault("max_task_queue_activities_per_second", settings.queue_rates.get(queue))
    # A late write to an origin, or a late sweep, would undo what followed. An encode or a recording is worth going on.
    harness = Harness(settings.grace_seconds, strict=queue == Queue.IO)
    return Worker(
        client,
        task_queue=queue,
        build_id=_BUILD,  # by default it hashes every loaded module, which takes a second
        interceptors=[harness, *options.pop("interceptors", ())],
        max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
        # The harness has handed its tasks back by then. Local activities are left to the next worker.
        graceful_shutdown_timeout=timedelta(seconds=0 if queue == Queue.CONTROL else settings.grace_seconds + 1),
        **options,
    )


def check_queues(queues: Collection[str]) -> None:
    for queue in queues:
        if queue.startswith(QUEUE_PREFIX):
            continue  # only the config can tell
        if queue not in list(Queue) and not re.match(POOL_NAME, pool_of(queue) or ""):
            known = ", ".join([*Queue, pool_queue("NAME"), f"{QUEUE_PREFIX}NAME"])
            raise RushesError(Code.INVALID_REQUEST, f"There is no queue {queue!r}. There are: {known}.")


def activities_of(*groups: object) -> list[Callable[..., Any]]:
    return [getattr(group, name) for group in groups for name in vars(type(group)) if not name.startswith("_")]
