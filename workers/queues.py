"""What runs on each task queue."""

import os
import tempfile
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import structlog
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.harness import BEAT_SECONDS, Harness
from activities.ingest import IngestActivities
from activities.plan import PlanActivities
from activities.publish import PublishActivities
from activities.record import RecordActivities
from activities.revision import RevisionActivities
from activities.transcode import TranscodeActivities
from activities.watch import WatchActivities
from activities.workshop import Workshop
from rushes.catalog.catalog import Catalog
from rushes.fleet.roster import Member, Roster
from rushes.gateway.service import Service
from rushes.media.trial import try_card
from rushes.model.errors import RushesError
from rushes.model.names import FETCH_QUEUE, Queue
from rushes.settings import Settings
from rushes.storage.stores import Stores
from workers import toolchain
from workers.scratch import scratch_folder
from workflows.asset import AssetWorkflow
from workflows.encoding import EncodingWorkflow
from workflows.watch import WatchWorkflow

WORKFLOWS = [AssetWorkflow, WatchWorkflow, EncodingWorkflow]
# Importing these anew for every run would cost more than the run. The sandbox still guards their calls.
RUNNER = SandboxedWorkflowRunner(restrictions=SandboxRestrictions.default.with_passthrough_all_modules())
_IO_SLOTS = 16
_FETCH_SLOTS = 16
_BUILD = version("rushes")

log = structlog.get_logger()


def cpu_slots(settings: Settings) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return settings.slots or cores or 1


@asynccontextmanager
async def build_workers(
    settings: Settings, client: Client, stores: Stores, catalog: Catalog | None, queues: Collection[Queue]
) -> AsyncIterator[list[Worker]]:
    """Only the control queue and watches need the catalog, and only the cpu and gpu queues need ffmpeg."""
    async with AsyncExitStack() as stack:

        async def options(queue: str) -> dict[str, Any] | None:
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
            if queue == FETCH_QUEUE:
                fetching = _activities(IngestActivities(settings, stores))
                return {"activities": fetching, "max_concurrent_activities": _FETCH_SLOTS}
            if queue == Queue.IO:
                groups: list[object] = [IngestActivities(settings, stores), RevisionActivities(stores)]
                groups.append(PublishActivities(settings, stores))
                if catalog and settings.config:
                    groups.append(WatchActivities(await Service.open(settings, catalog, stores, client)))
                return {"activities": _activities(*groups), "max_concurrent_activities": _IO_SLOTS}
            ffmpeg = await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
            scratch = stack.enter_context(scratch_folder(settings.scratch_root))
            member: Member | None = Member(cpu_slots(settings), "cpu")
            if queue == Queue.GPU:
                member = await _card(ffmpeg, scratch, cpu_slots(settings))
            if not member:
                return None
            shop = Workshop(stores, ffmpeg, scratch, member.slots)
            return {
                "activities": _activities(PlanActivities(shop, Roster(client)), TranscodeActivities(shop)),
                "max_concurrent_activities": member.slots,
                "identity": member.identity(),
            }

        yield [
            Worker(
                client,
                task_queue=queue,
                build_id=_BUILD,  # by default it hashes every loaded module, which takes a second
                interceptors=[Harness()],
                max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
                **found,
            )
            for queue in dict.fromkeys([*queues, FETCH_QUEUE] if Queue.IO in queues else queues)
            if (found := await options(queue))
        ]


async def _card(ffmpeg: Path, scratch: Path, slots: int) -> Member | None:
    """A worker whose card does not work stays off the queue, so that planners send the work to the cpu queue."""
    try:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            device, at_once = await try_card(ffmpeg, Path(folder))
    except RushesError as error:
        log.info("not serving the gpu queue: no card passed the trial", cause=(error.log or [error.message])[0])
        return None
    log.info("the card passed the trial", device=device)
    return Member(at_once or slots, device)


def _activities(*groups: object) -> list[Callable[..., Any]]:
    return [getattr(group, name) for group in groups for name in vars(type(group)) if not name.startswith("_")]
