"""A plan's tasks, on the cpu and gpu queues."""

import time
from functools import partial

import structlog
from temporalio import activity

from activities.workshop import Workshop
from rushes.media import finishing
from rushes.media.chunk import encode_chunk
from rushes.media.music import encode_music
from rushes.media.outline import encode_series
from rushes.media.recipes import recipe
from rushes.media.runner import Runner
from rushes.media.sound import encode_sound
from rushes.media.texts import convert_texts
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan
from rushes.model.revision import Product
from rushes.model.work import Done, Kind, Task
from rushes.storage import layout, receipts
from rushes.storage.ahead import open_source
from rushes.storage.joined import Joined
from rushes.storage.revisions import Checked
from rushes.storage.store import Entry


class TranscodeActivities:
    def __init__(self, shop: Workshop) -> None:
        self._shop = shop

    @activity.defn
    async def encode(self, task: Task) -> Done:
        work, store = task.work, self._shop.store(task.work.asset_id)
        structlog.contextvars.bind_contextvars(task=f"{task.kind}-{task.index}")
        plan = await self._shop.plan(work.asset_id, work.plan)
        folder = layout.task(work.asset_id, recipe(plan, task.kind, task.index), task.kind, task.index)
        if await receipts.winner(store, folder):
            return Done(host=self._shop.host)
        if _build_for(plan, task) not in (None, self._shop.build):
            raise RushesError(Code.OTHER_BUILD)
        if task.avoid == self._shop.host:
            raise RushesError(Code.HANDED_BACK, "A second attempt is for another host.")
        started = time.monotonic()
        with self._shop.runner(work.stall_seconds, task.share) as runner:
            product = await self._make(runner, plan, task)
            await receipts.keep(store, folder, runner.out, product)
        return Done(host=self._shop.host, seconds=time.monotonic() - started)

    async def _make(self, runner: Runner, plan: Plan, task: Task) -> Product:
        asset_id, index, store = task.work.asset_id, task.index, self._shop.store(task.work.asset_id)
        source = partial(open_source, self._shop.source(asset_id, task.work.generation), plan.whole)
        match task.kind:
            case Kind.CHUNK:
                return await encode_chunk(runner, plan, index, await source(), await self._mark(asset_id, plan))
            case Kind.SOUND:
                return await encode_sound(runner, plan, index, await source())
            case Kind.MUSIC:
                return await encode_music(runner, plan, index, await source())
            case Kind.TEXT:
                hashes = [text.caption.sha256 for text in plan.texts if text.caption]
                files = {h: (await store.get(layout.attachment(asset_id, h))).decode() for h in hashes}
                return await convert_texts(runner, plan, await source(), files)
        made = await receipts.gather(store, asset_id, plan, [s for s in encode_series(plan) if s.kind != Kind.TEXT])
        joined = partial(Checked, store, made.files)
        match task.kind:
            case Kind.FINISH:
                return await finishing.finish(runner, plan, made.product, joined)
            case Kind.TS:
                return await finishing.make_ts(runner, plan, index, made.product, joined)

    async def _mark(self, asset_id: str, plan: Plan) -> Joined | None:
        if not plan.profile.watermark:
            return None
        key = layout.attachment(asset_id, plan.profile.watermark.image.removeprefix("sha256:"))
        store = self._shop.store(asset_id)
        return Joined(store, [Entry(key, await store.size(key))])


def _build_for(plan: Plan, task: Task) -> str | None:
    """Any build will do for a task that makes its files alone."""
    if task.kind == Kind.CHUNK and plan.video:
        return plan.video.rungs_of(plan.video.chunks[task.index])[0].build
    return plan.build if task.kind == Kind.SOUND else None
