"""The activities that run ffmpeg, on the cpu and gpu queues."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import structlog
from temporalio import activity

from activities.harness import report
from rushes.media import finishing
from rushes.media.chunk import encode_chunk
from rushes.media.music import encode_music
from rushes.media.outline import outline
from rushes.media.planner import make_plan
from rushes.media.recipes import recipe
from rushes.media.runner import Runner
from rushes.media.sound import encode_sound
from rushes.media.survey import survey
from rushes.media.texts import convert_texts
from rushes.model.asset import Verified
from rushes.model.job import Job
from rushes.model.plan import Plan
from rushes.model.revision import Product
from rushes.model.work import Kind, Outline, Task
from rushes.storage import layout, receipts
from rushes.storage.joined import Joined
from rushes.storage.source import Source, SourceReader
from rushes.storage.store import Entry, Store
from rushes.storage.stores import Stores


class TranscodeActivities:
    def __init__(self, stores: Stores, ffmpeg: Path, scratch: Path) -> None:
        self._stores, self._ffmpeg, self._scratch = stores, ffmpeg, scratch

    @activity.defn
    async def plan(self, job: Job, source: Verified) -> Outline:
        with self._runner(job.policy.stall_seconds, share=0) as runner:
            found = await survey(runner, await self._open(job.asset_id, source), bool(job.profile.video))
        plan = await asyncio.to_thread(make_plan, found, job.profile, job.captions, source.sha256)
        await self._store(job.asset_id).put(layout.plan(job.asset_id, plan.fingerprint()), plan.to_json())
        return outline(plan)

    @activity.defn
    async def encode(self, task: Task) -> None:
        work, store = task.work, self._store(task.work.asset_id)
        structlog.contextvars.bind_contextvars(task=f"{task.kind}-{task.index}")
        plan = await store.load(layout.plan(work.asset_id, work.plan), Plan)
        folder = layout.task(work.asset_id, recipe(plan, task.kind), task.kind, task.index)
        if await receipts.winner(store, folder):
            return
        with self._runner(work.stall_seconds, task.share) as runner:
            product = await self._make(runner, plan, task)
            await receipts.keep(store, folder, runner.out, product)

    async def _make(self, runner: Runner, plan: Plan, task: Task) -> Product:
        asset_id, index, store = task.work.asset_id, task.index, self._store(task.work.asset_id)
        source = partial(self._open, asset_id, task.work.source)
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
        made = await receipts.gather(store, asset_id, plan, outline(plan).encode)

        def joined(names: Sequence[str]) -> Joined:
            return Joined(store, (Entry(made.files[n].key, made.files[n].size) for n in names))

        match task.kind:
            case Kind.PICTURES:
                return await finishing.make_pictures(runner, plan, made.product, joined)
            case Kind.DOWNLOAD:
                return await finishing.make_download(runner, plan, made.product, joined)
            case Kind.TS:
                return await finishing.make_ts(runner, plan, index, made.product, joined)

    async def _open(self, asset_id: str, source: Verified) -> SourceReader:
        return await Source(self._store(asset_id), asset_id, source.generation).open(source.size)

    async def _mark(self, asset_id: str, plan: Plan) -> Joined | None:
        if not plan.profile.watermark:
            return None
        key = layout.attachment(asset_id, plan.profile.watermark.image.removeprefix("sha256:"))
        store = self._store(asset_id)
        return Joined(store, [Entry(key, await store.size(key))])

    def _store(self, asset_id: str) -> Store:
        return self._stores.of(asset_id).private

    @contextmanager
    def _runner(self, stall_seconds: float, share: float) -> Iterator[Runner]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            yield Runner(self._ffmpeg, Path(folder), stall_seconds, lambda done: report(done * share))
