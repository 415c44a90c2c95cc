"""What runs on the queues that encode: cpu, gpu and the pools."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

import structlog
from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from activities.function import FunctionActivities
from activities.plan import PlanActivities
from activities.transcode import TranscodeActivities
from activities.workshop import Workshop
from rushes.fleet import capacity
from rushes.fleet.builds import encoder_build
from rushes.fleet.roster import Member, Roster
from rushes.media.trial import try_card
from rushes.model.config import load_config
from rushes.model.errors import RushesError
from rushes.model.fleet import Scaling
from rushes.model.names import Queue
from rushes.model.pools import build_queue
from rushes.settings import Settings
from rushes.storage.stores import Stores
from workers import toolchain
from workers.functions import BuiltInHosts
from workers.overtaking import Overtaking
from workers.queues import activities_of, new_worker
from workers.scratch import scratch_folder
from workers.slots import Slots

log = structlog.get_logger()


@asynccontextmanager
async def encoders(
    settings: Settings, client: Client, stores: Stores, queues: Collection[str], alone: bool = False
) -> AsyncIterator[Callable[[str], list[Worker]]]:
    """Gives what makes the workers for a queue. One that is `alone` meets no other build, and has no viewers."""
    ffmpeg = await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
    build = "" if alone else await asyncio.to_thread(encoder_build, ffmpeg)
    roster = Roster(client, load_config(settings.config).scaling.get(Queue.GPU, Scaling()).device)
    with scratch_folder(settings.scratch_root) as scratch:
        shortage = partial(capacity.shortage, settings, scratch)
        cores = Slots(capacity.slots(settings), shortage)
        card, sessions = await _card(ffmpeg, scratch) if Queue.GPU in queues else (None, None)
        # A card without an encoder leaves that work to the cores.
        on_card = Slots(sessions, shortage) if sessions else cores

        def hire(queue: str) -> list[Worker]:
            slots, device = (on_card, card) if queue == Queue.GPU else (cores, "cpu")
            if not device:
                return []
            shop = Workshop(stores, ffmpeg, scratch, slots.count, settings.host, build)
            planning = PlanActivities(shop, roster, alone)
            groups = planning, TranscodeActivities(shop), FunctionActivities(shop, hosts.host)
            return [
                new_worker(
                    settings,
                    client,
                    name,
                    activities=activities_of(*groups),
                    identity=Member.here(settings.host, slots.count, device, build).identity(),
                    interceptors=[Overtaking(slots)],
                    tuner=slots.tuner(),
                    activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),  # each poll holds a slot
                )
                for name in ([queue] if alone else [queue, build_queue(queue, build)])
            ]

        async with aclosing(hosts := BuiltInHosts(settings, scratch)):
            yield hire


async def _card(ffmpeg: Path, scratch: Path) -> tuple[str | None, int | None]:
    """A worker whose card does not work stays off the queue, so that planners send the work to the cpu queue."""
    try:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            device, at_once = await try_card(ffmpeg, Path(folder))
    except RushesError as error:
        log.info("not serving the gpu queue: no card passed the trial", cause=(error.log or [error.message])[0])
        return None, None
    log.info("the card passed the trial", device=device)
    return device, at_once
