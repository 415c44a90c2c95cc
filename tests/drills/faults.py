"""What goes wrong. Each fault says whether it struck anything, and only then does it count."""

import asyncio
import signal
from contextlib import suppress
from functools import partial

import psutil
from temporalio.service import RPCError

from rushes.model.errors import RushesError
from tests.drills.site import MAY_MOUNT, SCRATCH_BYTES
from tests.support.operator import reset, reset_points

HEARTBEAT_SECONDS = 4
# Shorter than the defaults, so that a fault of a few seconds outlasts them.
POLICY = {"heartbeat_seconds": HEARTBEAT_SECONDS, "stall_seconds": 8, "backoff_seconds": 0.25}
_WORKFLOW_TASK_SECONDS = 10
_SERVERS = ("temporal", "s3", "postgres")


async def _disturb(name, how, seconds, site, chance):
    process = site.processes[name]
    async with process.disturbed:
        if process in site.workers:
            await process.next_line(3)
        elif name in _SERVERS:
            await site.processes[chance.choice(["control", "spare"])].next_line(1)
        if not process.family():
            return False
        async with process.dead(whole=name in _SERVERS) if how == "kill" else process.frozen():
            await asyncio.sleep(chance.uniform(*seconds))
        await asyncio.sleep(1)  # until it runs again
        return True


async def kill_uploaders(site, chance):
    """In the middle of a multipart upload, whichever worker's it is."""
    site.proxy.part_sent.clear()
    try:
        await asyncio.wait_for(site.proxy.part_sent.wait(), 25)
    except TimeoutError:
        return False
    for name in ("io", "cpu", "spare"):
        site.processes[name].kill()
    return True


async def _signal_ffmpeg(number, site, chance):
    for _ in range(200):
        if running := site.encoders():
            with suppress(psutil.Error):
                chance.choice(running).send_signal(number)
                return True
        await asyncio.sleep(0.025)
    return False


async def _bend_s3(mode, site, chance):
    if site.proxy.mode:
        return False
    site.proxy.mode, before = mode, site.proxy.hits
    await asyncio.sleep(chance.uniform(2, 5))
    site.proxy.mode = None
    return site.proxy.hits > before


async def fill_scratch(site, chance):
    """The disk is the drill's own tmpfs. It is made small first, and a few blocks may stay free."""
    filler = site.scratch / "filler"
    if filler.exists() or not await _signal_ffmpeg(signal.SIGCONT, site, chance):  # which waits for an encode
        return False
    try:
        site.resize_scratch(128 * 2**20)
        with filler.open("wb", buffering=0) as file:
            with suppress(OSError):
                for _ in range(129):
                    file.write(bytes(2**20))
            file.truncate(max(0, file.tell() - chance.choice([0, 4096, 16384])))
        await asyncio.sleep(chance.uniform(2, 4))
    finally:
        filler.unlink(missing_ok=True)
        site.resize_scratch(SCRATCH_BYTES)
    return True


async def _some_run(site, chance, query):
    runs = [run async for run in site.temporal.list_workflows(query, limit=10)]
    return (run := chance.choice(runs)) and site.temporal.get_workflow_handle(run.id, run_id=run.run_id)


async def terminate_run(site, chance):
    with suppress(RPCError, RushesError, IndexError):
        await (await _some_run(site, chance, "ExecutionStatus = 'Running'")).terminate()
        return True
    return False


async def reset_run(site, chance):
    """An open one or a closed one, to any point."""
    with suppress(RPCError, IndexError):
        run = await _some_run(site, chance, f"ExecutionStatus = '{chance.choice(['Running', 'Completed'])}'")
        await reset(site.temporal, run.id, run.run_id, chance.choice(await reset_points(run)))
        return True
    return False


_LOST = (HEARTBEAT_SECONDS + 1, HEARTBEAT_SECONDS + 4)
_FREEZES = {"control": (_WORKFLOW_TASK_SECONDS + 1, _WORKFLOW_TASK_SECONDS + 3), "io": _LOST, "cpu": _LOST}
_FREEZES |= {"spare": _LOST, "gateway": (1, 5), **dict.fromkeys(_SERVERS, (1, HEARTBEAT_SECONDS + 2))}

FAULTS = {
    **{f"kill {name}": partial(_disturb, name, "kill", (0, 3)) for name in _FREEZES},
    **{f"freeze {name}": partial(_disturb, name, "freeze", seconds) for name, seconds in _FREEZES.items()},
    "kill uploaders": kill_uploaders,
    "kill ffmpeg": partial(_signal_ffmpeg, signal.SIGKILL),
    "interrupt ffmpeg": partial(_signal_ffmpeg, signal.SIGTERM),
    "freeze ffmpeg": partial(_signal_ffmpeg, signal.SIGSTOP),
    **{f"{mode} s3": partial(_bend_s3, mode) for mode in ("slow", "refuse", "cut")},
    **({"fill scratch": fill_scratch} if MAY_MOUNT else {}),
    "terminate run": terminate_run,
    "reset run": reset_run,
}
