"""Planning, on the cpu queue: of a source that is whole, or of the part of it that is there."""

import asyncio
import time
from dataclasses import replace

from temporalio import activity

from activities.workshop import Workshop
from rushes.fleet.roster import Member, Roster
from rushes.media import gpu, groups
from rushes.media.outline import outline, with_recipes
from rushes.media.planner import make_plan
from rushes.media.survey import survey
from rushes.media.tiling import Cuts
from rushes.model.asset import Verified
from rushes.model.errors import VERDICTS_ON_BYTES, Code, RushesError
from rushes.model.names import Queue
from rushes.model.plan import Plan
from rushes.model.pools import pool_queue
from rushes.model.work import Outline, Planning
from rushes.storage import ahead, layout, reuse
from rushes.storage.source import Source

_OPENING_PACKETS = 2000  # some 20 s of picture and sound, and the whole window that fixes the frame rate


class PlanActivities:
    def __init__(self, shop: Workshop, roster: Roster | None = None, alone: bool = False) -> None:
        self._shop, self._roster, self._alone = shop, roster, alone

    @activity.defn
    async def plan(self, planning: Planning, source: Verified) -> Outline:
        job, stored = planning.job, self._source(planning)
        begun = await ahead.resume(stored, source.sha256)
        if found := await self._donor(planning, source):
            begun = ahead.Begun(basis=found[1].basis)  # the same bytes, so the donor's name for them holds here
        like = found[1] if found else await self._latest(planning, begun)
        plan, crew = await self._make(planning, begun, like, whole=True)
        plan = await asyncio.to_thread(with_recipes, plan.replace(source_sha256=source.sha256))
        made = await self._keep(planning, begun, plan, crew)
        if found and await reuse.adopt(stored.store, found[0], job.asset_id, plan):
            return made.replace(encode=(), finish=())
        await stored.store.put(
            _reuse_key(planning, source), reuse.Donor(asset_id=job.asset_id, plan=made.plan).to_json()
        )
        return made

    @activity.defn
    async def plan_ahead(self, planning: Planning, source: Verified | None) -> Outline | None:
        """Of a source that is still arriving, or of the opening of a long one. None if nothing can be done yet."""
        stored, clock = self._source(planning), time.monotonic()
        begun = await (ahead.resume(stored, source.sha256) if source else ahead.begin(stored))
        if source and await self._donor(planning, source):
            return None
        started, like = await self._started(planning), await self._latest(planning, begun)
        if source and like and like.whole and groups.only_rungs_differ(like.profile, planning.job.profile):
            return None  # the plan of the whole may take over its chunks
        # The first round is only enough for the reviewer to start on.
        done = (len(started.video.chunks), len(started.pieces)) if started and started.video else (0, 0)
        count = None if done[0] else _OPENING_PACKETS
        try:
            plan, crew = await self._make(planning, begun, like, whole=False, count=count)
        except RushesError as error:
            if error.code not in (*VERDICTS_ON_BYTES, Code.PROFILE_MISMATCH):
                raise
            return None  # the verdict waits for the whole file
        if not plan.video or len(plan.timeline.spans) > 1:  # each further jump would void what was done
            return None
        # Later rounds stay short too, so that the plan of the whole soon takes over.
        slots = self._slots(crew)
        chunks, pieces = (done[0] + 2 * slots, done[1] + slots) if done[0] else (1, 2)
        plan = plan.replace(video=plan.video.replace(chunks=plan.video.chunks[:chunks]), pieces=plan.pieces[:pieces])
        made = await self._keep(planning, begun, await asyncio.to_thread(with_recipes, plan), crew)
        return made.replace(seconds=time.monotonic() - clock, arrived=await stored.received())

    async def _donor(self, planning: Planning, source: Verified) -> tuple[reuse.Donor, Plan] | None:
        if not planning.job.profile.reuse:
            return None
        return await reuse.find(self._source(planning).store, _reuse_key(planning, source), planning.job.asset_id)

    async def _started(self, planning: Planning) -> Plan | None:
        return await self._shop.plan(planning.job.asset_id, planning.started) if planning.started else None

    async def _latest(self, planning: Planning, begun: ahead.Begun) -> Plan | None:
        asset_id = planning.job.asset_id
        return await self._shop.store(asset_id).find(layout.plan(asset_id, begun.plan), Plan) if begun.plan else None

    def _slots(self, crew: list[Member]) -> int:
        return max(self._shop.slots, sum(member.slots for member in crew))

    def _source(self, planning: Planning) -> Source:
        return self._shop.source(planning.job.asset_id, planning.generation)

    async def _make(
        self, planning: Planning, begun: ahead.Begun, like: Plan | None, whole: bool, count: int | None = None
    ) -> tuple[Plan, list[Member]]:
        job, stored = planning.job, self._source(planning)
        if planning.plain and job.profile.video:
            job = job.replace(profile=job.profile.replace(video=job.profile.video.replace(passthrough=False)))
        with self._shop.runner(job.policy.stall_seconds) as runner:
            # Indexing a long source takes seconds, and only its opening has been begun.
            runner.gives_way = bool(planning.started and like and like.video and len(like.video.chunks) == 1)
            found = await survey(runner, await ahead.open_source(stored, whole), job.profile.video, whole, count)
        wanted = not planning.plain and job.profile.video and job.profile.video.queue == "gpu"
        cards = await self._roster.members(Queue.GPU) if self._roster and wanted else []
        hosts = await self._roster.members(pool_queue(job.profile.pool)) if self._roster else []
        cuts = replace(Cuts.like(like, job.profile, self._slots(cards or hosts), planning.idle), alone=self._alone)
        plan = await asyncio.to_thread(make_plan, found, job.profile, job.captions, begun.basis, cuts)
        plan = gpu.placed(plan.replace(build=self._shop.build), found, {card.device for card in cards})
        build = _picture_build(plan, cards)
        plan = await asyncio.to_thread(groups.arranged, plan, build, None if planning.afresh else like)
        return plan, cards or hosts

    async def _keep(self, planning: Planning, begun: ahead.Begun, plan: Plan, crew: list[Member]) -> Outline:
        asset_id, stored = planning.job.asset_id, self._source(planning)
        made = await asyncio.to_thread(outline, plan, self._slots(crew), await self._started(planning))
        await stored.store.put(layout.plan(asset_id, made.plan), plan.to_json())
        await ahead.remember(stored, begun.replace(plan=made.plan))
        return made.replace(hosts=tuple(sorted({member.host for member in crew})[:2]))


def _picture_build(plan: Plan, cards: list[Member]) -> str:
    """Hosts with cards often have an ffmpeg of their own. Until one has started, its build is not known."""
    builds = [card.build for card in cards if card.build and plan.video and plan.video.device != "cpu"]
    return builds[0] if builds and plan.build not in builds else plan.build


def _reuse_key(planning: Planning, source: Verified) -> str:
    return reuse.index_key(planning.tenant, source.sha256, planning.job.profile)
