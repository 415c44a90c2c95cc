"""Putting an approved revision on every origin when its time has come, and taking revisions off them."""

from temporalio import workflow

from activities.record import RecordActivities
from activities.revision import RevisionActivities
from rushes.model.asset import Decision, Verified
from rushes.model.job import Live
from rushes.model.state import State
from rushes.model.work import Published
from rushes.tasks import together
from workflows.record import Record, event
from workflows.steps import within


class Publisher:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.woken = False  # a pause may have ended

    async def publish(self, source: Verified, decision: Decision) -> None:
        record, revision = self._record, decision.revision
        await self._wait_for_release()
        public = await record.io(RevisionActivities.publish, revision, summary=f"publish {revision}", hours=24)
        await self._announce(source, decision, public)

    async def take_down(self) -> None:
        asset = self._record.asset
        abandoned = asset.revision if asset.decision and asset.decision.approved else None
        await self._record.io(
            RevisionActivities.take_down, abandoned, asset.live_revision, summary="take down", hours=6, until_done=True
        )

    async def _wait_for_release(self) -> None:
        while await self._waited():
            pass

    async def _waited(self) -> bool:
        """Whether anything stood in the way. If so, something else may by now."""
        record, self.woken = self._record, False
        paused = await record.ask_catalog(RecordActivities.is_paused)
        release = record.asset.release_at
        if release and (left := (release - workflow.now()).total_seconds()) > 0:
            await within(left, "release time", lambda: record.asset.release_at != release)
            return True
        if paused:
            await record.change(event("paused"))
            await together(workflow.wait_condition(lambda: self.woken))
        return paused

    async def _announce(self, source: Verified, decision: Decision, public: Published) -> None:
        asset, job, now = self._record.asset, self._record.job, workflow.now()
        shown = {name: getattr(asset, name) for name in ("stage", "entries", "facts", "notes")}
        live = Live(edit=job.edit, source_sha256=source.sha256, decision=decision, since=now, **shown)
        superseded = job.superseded | ({asset.live_revision: now} if asset.live_revision else {})
        superseded.pop(decision.revision, None)
        self._record.job = job.replace(live=live, approved_proxy=None, superseded=superseded)
        outputs = asset.replace(public_keys=public.keys).published_at(public.base_url).outputs
        await self._record.enter(
            State.PUBLISHED, live_revision=decision.revision, public_keys=public.keys, outputs=outputs
        )
