"""What runs on each task queue."""

import os
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.harness import BEAT_SECONDS, Harness
from activities.ingest import IngestActivities
from activities.record import RecordActivities
from activities.revision import RevisionActivities
from activities.transcode import TranscodeActivities
from activities.watch import WatchActivities
from rushes.catalog.catalog import Catalog
from rushes.gateway.service import Service
from rushes.model.names import Queue
from rushes.settings import Settings
from rushes.storage.stores import Stores
from workers import toolchain
from workers.scratch import scratch_folder
from workflows.asset import AssetWorkflow
from workflows.watch import WatchWorkflow
from workflows.window import WindowWorkflow

WORKFLOWS = [AssetWorkflow, WatchWorkflow, WindowWorkflow]
# Importing these anew for every run would cost more than the run. The sandbox still guards their calls.
RUNNER = SandboxedWorkflowRunner(restrictions=SandboxRestrictions.default.with_passthrough_all_modules())
_IO_SLOTS = 16


def cpu_slots(settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return settings.slots or cores or 1


@asynccontextmanager
async def build_workers(
    settings: Settings, client: Client, stores: Stores, catalog: Catalog | None, queues: Collection[Queue]
) -> AsyncIterator[list[Worker]]:
    """Only the control queue and watches need the catalog, and only the cpu and gpu queues need ffmpeg."""
    async with AsyncExitStack() as stack:

        async def options(queue: Queue) -> dict[str, Any]:
            if queue == Queue.CONTROL:
                assert catalog
                return {
                    "workflows": WORKFLOWS,
                    "workflow_runner": RUNNER,
                    "activities": _activities(RecordActivities(catalog)),
                    "no_remote_activities": True,
                    # How long a signal waits for a worker that has died.
                    "sticky_queue_schedule_to_start_timeout": timedelta(seconds=2),
                }
            if queue == Queue.IO:
                groups: list[object] = [IngestActivities(settings, stores), RevisionActivities(settings, stores)]
                if catalog and settings.config:
                    groups.append(WatchActivities(await Service.open(settings, catalog, stores, client)))
                return {"activities": _activities(*groups), "max_concurrent_activities": _IO_SLOTS}
            ffmpeg = await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
            scratch = stack.enter_context(scratch_folder(settings.scratch_root))
            transcode = TranscodeActivities(stores, ffmpeg, scratch)
            return {"activities": _activities(transcode), "max_concurrent_activities": cpu_slots(settings)}

        yield [
            Worker(
                client,
                task_queue=queue,
                interceptors=[Harness()],
                max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
                **await options(queue),
            )
            for queue in dict.fromkeys(queues)
        ]


def _activities(*groups: object) -> list[Callable[..., Any]]:
    return [getattr(group, name) for group in groups for name in vars(type(group)) if not name.startswith("_")]
