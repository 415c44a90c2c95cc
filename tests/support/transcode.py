"""The transcode alone, without Temporal, for the many tests that only look at media."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from activities.plan import PlanActivities
from activities.transcode import TranscodeActivities
from activities.workshop import Workshop
from rushes.fleet.roster import Member
from rushes.gateway.attachments import Attachments
from rushes.model.asset import Facts, Intake
from rushes.model.job import Job
from rushes.model.names import Queue
from rushes.model.plan import Plan
from rushes.model.policy import Policy
from rushes.model.profile import Profile
from rushes.model.requests import Subtitles
from rushes.model.work import Planning, Task, Work
from rushes.storage import layout, revisions
from rushes.storage.blocks import read_blocks
from rushes.storage.folder import FolderStore
from rushes.storage.source import Digest, Source
from rushes.storage.stores import Stores
from rushes.tasks import bounded
from tests.support import judge
from tests.support.tools import tool
from workers import toolchain


@dataclass
class Result:
    folder: Path
    plan: Plan
    notes: tuple
    facts: Facts

    def __truediv__(self, name):
        return self.folder / name

    @property
    def rungs(self):
        return judge.rungs(self.folder)

    @property
    def sound(self):
        return self.folder / "audio1/index.m3u8"


def transcoder(root, device=None):
    """With a `device`, the planner sees a gpu worker that has it."""

    async def members(queue):
        return [Member.here("here", 2, device, "")] if device and queue == Queue.GPU else []

    store, numbers = FolderStore(root / "store"), itertools.count()
    shop = Workshop(Stores(store, store), tool(toolchain.FFMPEG), root, slots=2)
    planner, activities = PlanActivities(shop, SimpleNamespace(members=members)), TranscodeActivities(shop)

    async def transcode(path, subtitles=(), plan_only=False, **profile):
        asset_id, attachments = f"asset{next(numbers)}", Attachments()
        job = Job(
            asset_id=asset_id,
            profile=attachments.profile(Profile.model_validate(profile)),
            policy=Policy(),
            captions=[attachments.caption(Subtitles(**each)) for each in subtitles],
        )
        for name, data in attachments.files.items():
            await store.put(layout.attachment(asset_id, name), data)
        source, digest = Source(store, asset_id, 1), Digest(md5=False)
        await source.append(0, read_blocks(path), digest)
        verified = source.verify(await source.seal(digest), Intake())
        outline = await planner.plan(Planning(job=job, tenant=asset_id, generation=1), verified)
        plan = await store.load(layout.plan(asset_id, outline.plan), Plan)
        if plan_only:
            return plan
        work = Work(asset_id=asset_id, generation=1, plan=outline.plan, stall_seconds=60)
        for stage in (outline.encode, outline.finish):
            tasks = [Task(work=work, kind=s.kind, index=n, share=0) for s in stage for n in range(s.count)]
            random.Random(1).shuffle(tasks)  # the order in which they finish must not matter
            await bounded(tasks, 2, activities.encode)
        made = await revisions.assemble(store, asset_id, outline.plan)
        revision = await revisions.load(store, asset_id, made.revision)
        await revisions.export(store, revision.files, FolderStore(root / asset_id))
        return Result(root / asset_id, plan, made.notes, made.facts)

    return transcode
