"""The workers of the operator's functions, one for each queue, and the built-in functions of those that encode."""

import asyncio
from collections.abc import Collection
from contextlib import AsyncExitStack
from pathlib import Path

import structlog
from temporalio.client import Client

from activities.function import FunctionActivities
from activities.workshop import Workshop
from rushes.fleet.roster import Member
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.function import QUEUE_PREFIX, FunctionId, Signature
from rushes.model.hosting import Declaration, Hosted
from rushes.model.names import Queue
from rushes.settings import Settings
from rushes.storage.stores import Stores
from rushes.tasks import first_of, together
from workers import toolchain
from workers.crew import serve_until
from workers.queues import activities_of, new_worker
from workers.scratch import scratch_folder
lazy from rushes.flows.functions.built_in import BuiltIns
lazy from rushes.flows.functions.configured import configured, hosting
lazy from rushes.flows.functions.directory import Directory, signature
lazy from rushes.flows.functions.host import Host

# The hosts are imported when they are needed, so that a plain job does not pay for them.
log = structlog.get_logger()
_LONGEST_PAUSE = 10


class BuiltInHosts:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings, self._scratch = settings, scratch
        self._loaded: BuiltIns | None = None

    def host(self, function: FunctionId) -> Host:
        self._loaded = self._loaded or BuiltIns(self._settings.config, self._scratch)
        return self._loaded.host(function)

    async def aclose(self) -> None:
        if self._loaded:
            await self._loaded.close()


def wanted_functions(settings: Settings, queues: Collection[str]) -> dict[FunctionId, Hosted]:
    """Those whose queues are named. A worker for all the standard queues takes all."""
    named = [queue for queue in queues if queue.startswith(QUEUE_PREFIX)]
    everything = set(Queue) <= set(queues)
    if not named and not (everything and load_config(settings.config).functions):
        return {}
    known = configured(settings.config)
    by_queue = {function.queue: function for function in known}
    by_queue |= {QUEUE_PREFIX + function.name: function for function in known if function.version == 1}
    if unknown := [queue for queue in named if queue not in by_queue]:
        there = ", ".join(function.queue for function in known) or "none"
        raise RushesError(Code.INVALID_REQUEST, f"RUSHES_CONFIG has no function for {unknown[0]}. It has: {there}.")
    return known if everything else {by_queue[queue]: known[by_queue[queue]] for queue in named}


async def serve_functions(
    settings: Settings, client: Client, stores: Stores, queues: Collection[str], stop: asyncio.Event
) -> None:
    if not (wanted := wanted_functions(settings, queues)):
        return

    async def serve(function: FunctionId) -> None:
        try:
            await _serve(settings, client, stores, function, wanted[function], scratch, stop)
        except RushesError as error:
            log.error("not serving a function", function=str(function), cause=error.message, log=error.log)
            if not set(Queue) <= set(queues):  # or else one function's bug would stop all encoding
                raise

    with scratch_folder(settings.scratch_root) as scratch:
        await together(*map(serve, wanted))


async def ffmpeg_for(declaration: Declaration, settings: Settings) -> Path:
    """A function that asks for no frames or sound never runs it, and its image needs none."""
    needed = declaration.frames or declaration.sound
    return await toolchain.find(toolchain.FFMPEG, settings.ffmpeg) if needed else Path("ffmpeg")


async def _serve(
    settings: Settings,
    client: Client,
    stores: Stores,
    function: FunctionId,
    hosted: Hosted,
    scratch: Path,
    stop: asyncio.Event,
) -> None:
    assert settings.config
    async with AsyncExitStack() as held:
        loading = asyncio.ensure_future(held.enter_async_context(hosting(function, hosted, settings.config, scratch)))
        await first_of(loading, stop.wait())  # an import can take minutes
        if stop.is_set():
            return
        host = loading.result()
        shop = Workshop(stores, await ffmpeg_for(host.declaration, settings), scratch, hosted.slots)

        def only(called: FunctionId) -> Host:
            if called != function:
                raise RushesError(Code.UNKNOWN_FUNCTION, f"{called} is not served on the queue {function.queue}.")
            return host

        rate = hosted.rate_limit or settings.queue_rates.get(function.queue)
        worker = new_worker(
            settings,
            client,
            function.queue,
            activities=activities_of(FunctionActivities(shop, only)),
            identity=Member.here(settings.host, hosted.slots, "function", "").identity(),
            max_concurrent_activities=hosted.slots,
            max_task_queue_activities_per_second=rate,
        )
        log.info("serving", queue=function.queue)
        announcing = _announce(Directory(stores.private, client), signature(function, host.declaration, rate))
        await together(serve_until([worker], stop), first_of(announcing, stop.wait()))


async def _announce(directory: Directory, function: Signature) -> None:
    """The store can be away when a worker starts."""
    pause = 0.25
    while True:
        try:
            return await directory.announce(function)
        except RushesError as error:
            log.warning("function not listed yet", function=str(function.id), cause=error.message)
        await asyncio.sleep(pause := min(pause * 2, _LONGEST_PAUSE))
