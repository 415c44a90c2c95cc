"""`rushes run`: one asset's whole lifecycle, on a stack that lasts only for it."""

import asyncio
import shutil
import sys
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from rushes.cli.display import follow, upload_bar
from rushes.cli.frame import printable
from rushes.gateway.service import Service
from rushes.model.asset import Asset
from rushes.model.caller import Caller, Role
from rushes.model.names import Queue
from rushes.model.policy import PublishPolicy, Retention
from rushes.model.pools import pool_queue
from rushes.model.profile import named_profile
from rushes.model.requests import NewAsset, Verdict
from rushes.model.state import AT_REST, State
from rushes.settings import Settings, local_user
from rushes.storage import revisions
from rushes.storage.blocks import read_blocks
from rushes.storage.folder import FolderStore
from rushes.storage.store import Store
from rushes.tasks import wait_at_most
from workers.devserver import DevServer
from workers.encoders import encoders
from workers.out_folder import replacing
from workers.queues import build_workers
from workers.roles import opened

_STOPPED = AT_REST | {State.SUSPENDED}


@dataclass(frozen=True)
class Order:
    request: NewAsset
    file: Path | None
    out: Path
    approve: bool
    reject: str | None


async def run_once(settings: Settings, home: Path, server: DevServer, order: Order) -> Asset:
    # Never the stores or the catalog that the environment names for a real deployment.
    private = {"home": home, "catalog": None, "config": None, "private_store": None, "public_store": None}
    private |= {"url": None, "public_url": None}
    # No other worker could take over, so this one neither drains nor holds back.
    alone = {"grace_seconds": 0, "min_free_memory": 0, "min_free_disk": 0, "queue_rates": {}}
    settings = settings.model_copy(update={**private, **alone, "profiles": settings.profiles_folder})
    caller = Caller(name=local_user(), roles=frozenset({Role.ADMIN}))
    async with AsyncExitStack() as stack:
        stores, catalog = await stack.enter_async_context(opened(settings))
        assert catalog
        changed = asyncio.Event()
        catalog.assets.on_save = changed.set
        client = await server.connect()
        profile = order.request.profile
        profile = named_profile(profile, settings.profiles_folder) if isinstance(profile, str) else profile
        queues = {Queue.CPU.value, pool_queue(profile.pool), *([profile.video.queue] if profile.video else [])}
        hire = await stack.enter_async_context(encoders(settings, client, stores, queues, alone=True))
        others = await build_workers(settings, client, stores, catalog, [Queue.CONTROL, Queue.IO])
        for worker in (*others, *chain.from_iterable(map(hire, queues))):
            await stack.enter_async_context(worker)
        service = await Service.open(settings, catalog, stores, client)
        # One person decides, once, and gets plain files.
        review = service.policy.review.replace(when="after", approvers=1)
        service.policy = service.policy.replace(review=review, publish=PublishPolicy(), retention=Retention(), hooks={})
        # Its worker cannot die alone, so heartbeats serve only the progress bar. This makes them one a second.
        service.policy = service.policy.replace(heartbeat_seconds=20)

        asset = await service.create(caller, order.request)
        if order.file:
            with upload_bar(order.file.name, order.request.size or 0) as on_bytes:
                await service.upload(caller, asset.id, 0, read_blocks(order.file, 0, on_bytes))
        changes = partial(_changes, partial(service.get, caller, asset.id), changed)
        asset = await follow(changes(), lambda asset: asset.state in _STOPPED | {State.IN_REVIEW})
        if asset.state == State.IN_REVIEW:
            assert asset.revision
            reason = order.reject if order.approve or order.reject else await _ask(stores.private, asset, home)
            await service.decide(caller, asset.id, not reason, Verdict(revision=asset.revision, reason=reason or ""))
            asset = await follow(changes(), lambda asset: asset.state in _STOPPED)
        if asset.state == State.PUBLISHED:
            asset = await _hand_over(stores.private, home / "public", asset, order)
        return asset.replace(preview={})


async def _changes(get: Callable[[], Awaitable[Asset]], changed: asyncio.Event) -> AsyncGenerator[Asset]:
    """The catalog is in this process and tells of each change, so only the progress needs polling."""
    while True:
        changed.clear()
        yield await get()
        await wait_at_most(1, changed.wait())


async def _ask(store: Store, asset: Asset, home: Path) -> str | None:
    """Returns the reason for a rejection, or None for an approval."""
    assert asset.revision
    revision = await revisions.load(store, asset.id, asset.revision)
    await revisions.export(store, revision.files, FolderStore(home / "review"))
    main = asset.entries.get("download") or next(iter(asset.entries.values()))
    for line in (*asset.notes, f"Ready for review: {home / 'review' / main}"):
        print(printable(line), file=sys.stderr)
    print("Publish it? [y/N] ", end="", file=sys.stderr, flush=True)
    answer: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def read() -> None:
        answer.get_loop().call_soon_threadsafe(answer.set_result, sys.stdin.readline())

    threading.Thread(target=read, daemon=True).start()  # a pool's thread would hold up the exit after Ctrl-C
    return None if (await answer).strip().lower() in ("y", "yes") else "Not approved at the prompt."


async def _hand_over(store: Store, public: Path, asset: Asset, order: Order) -> Asset:
    """Move what was published to `out`, and what is to stay private to a folder beside it."""
    assert asset.live_revision
    revision = await revisions.load(store, asset.id, asset.live_revision)
    out = order.out.resolve()
    kept = out.with_name(f"{out.name}-private")
    published = public / asset.id / asset.live_revision
    with replacing(out, revision.files.keys() - revision.private, order.file):
        shutil.copytree(published, out, copy_function=shutil.move, dirs_exist_ok=True)
    with replacing(kept.resolve(), revision.private, order.file):
        await revisions.export(store, {name: revision.files[name] for name in revision.private}, FolderStore(kept))
    paths = {kind: (kept if name in revision.private else out) / name for kind, name in asset.entries.items()}
    return asset.replace(outputs={kind: path.as_uri() for kind, path in paths.items()})
