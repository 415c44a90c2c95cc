"""`rushes doctor`: tries each thing that Rushes depends on."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from temporalio.service import RPCError

from rushes.client import AsyncClient
from rushes.media.runner import Runner
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.names import Queue
from rushes.model.policy import load_policy
from rushes.model.profile import load_profile
from rushes.settings import Settings
from rushes.temporal import connect, describe_queue
from workers import toolchain
from workers.roles import opened
from workers.scratch import scratch_folder

_LOW_DISK = 5 * 2**30


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "note", "failed"]
    detail: str


class Note(Exception):
    """Worth knowing, but nothing is broken."""


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    checks: list[Callable[[Settings], Awaitable[str]]] = [
        ffmpeg,
        temporal,
        config,
        storage,
        disk,
        gateway,
        workers,
    ]
    for check in checks:
        try:
            yield Finding(check.__name__, "ok", await check(settings))
        except Note as note:
            yield Finding(check.__name__, "note", str(note))
        except (RushesError, OSError) as error:
            yield Finding(check.__name__, "failed", str(error))


async def ffmpeg(settings: Settings) -> str:
    """A listed encoder may still not work, so each one encodes something."""
    path = await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
    arguments = ["-f", "lavfi", "-i", "testsrc2=s=128x72:d=0.1[out0];sine=d=0.1[out1]"]
    for picture, sound in (("libx264", "aac"), ("libx265", "libmp3lame"), ("libsvtav1", "flac")):
        arguments += ["-c:v", picture, "-c:a", sound, "-f", "null", "-"]
    with scratch_folder(settings.scratch_root) as folder:
        await Runner(path, folder).run(arguments)
    return f"{toolchain.version_of(toolchain.FFMPEG, path).split()[2]} at {path}"


async def temporal(settings: Settings) -> str:
    path = await toolchain.find(toolchain.TEMPORAL, settings.temporal)
    return f"{toolchain.version_of(toolchain.TEMPORAL, path).partition('(')[2].strip()[:-1]} at {path}"


async def config(settings: Settings) -> str:
    load_policy(settings.policy)
    load_config(settings.config)
    profiles = [load_profile(path) for path in settings.profiles_folder.glob("*.y*ml")]
    return f"the policy, the config and {len(profiles)} profile files are valid"


async def storage(settings: Settings) -> str:
    async with opened(settings) as (stores, _):
        pairs = (stores, *stores.named.values())
        origins = [origin.store for pair in pairs for origin in pair.origins.values()]
        for store in (*(pair.private for pair in pairs), *origins):
            key = f"doctor/{secrets.token_hex(8)}"
            try:
                created = [await store.create(key, b"first"), await store.create(key, b"second")]
                if created != [True, False] or await store.get(key) != b"first":
                    raise RushesError(Code.STORAGE_ERROR, "The store ignores conditional writes (If-None-Match).")
            finally:
                with suppress(RushesError):
                    await store.delete([key])
    return "the catalog opens, and all stores take writes"


async def disk(settings: Settings) -> str:
    with scratch_folder(settings.scratch_root) as folder:
        free = shutil.disk_usage(folder).free
    text = f"{free / 2**30:.0f} GiB free in {settings.scratch_root}"
    if free < _LOW_DISK:
        raise Note(f"only {text}")
    return text


async def gateway(settings: Settings) -> str:
    try:
        async with AsyncClient() as client:
            await anext(client.assets(), None)
    except RushesError as error:
        if settings.url:
            raise
        raise Note("no local stack runs; `rushes up` starts one") from error
    return f"{settings.gateway_url()} takes the token"


async def workers(settings: Settings) -> str:
    if not settings.local_stack() and not os.environ.get("TEMPORAL_ADDRESS"):
        raise Note("there is no local stack and no TEMPORAL_ADDRESS, so the queues were not checked")
    try:
        async with asyncio.timeout(10):
            client = await connect(settings)
            queues = {queue.value: await describe_queue(client, queue, stats=True) for queue in Queue}
    except RushesError, RPCError, TimeoutError:
        raise Note("Temporal is not reached from here, so the queues were not checked") from None
    unserved = [name for name, queue in queues.items() if not queue.pollers and name != Queue.GPU]
    if needed := [name for name in unserved if name == Queue.CONTROL or queues[name].stats.approximate_backlog_count]:
        raise RushesError(Code.UNAVAILABLE, f"No worker serves: {', '.join(needed)}.")
    if unserved:
        raise Note(f"no worker serves {', '.join(unserved)}, where nothing waits; right if they are scaled from zero")
    return ", ".join(f"{name} {len(queue.pollers)}" for name, queue in queues.items())
