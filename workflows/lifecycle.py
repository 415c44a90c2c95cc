"""One revision's way from upload to publish. Run again, it skips what is done."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from temporalio import workflow

from activities.ingest import IngestActivities
from activities.revision import RevisionActivities
from rushes.model.asset import Asset, Decision, Verified
from rushes.model.job import Job, Live
from rushes.model.names import Queue
from rushes.model.state import State
from rushes.model.work import Sweep
from rushes.tasks import together
from workflows.record import Record
from workflows.review import Review
from workflows.steps import step, within
from workflows.transcode import Transcode

T = TypeVar("T")


class Lifecycle:
    def __init__(self, record: Record, review: Review) -> None:
        self._record, self._review = record, review
        self._quarantined: Decision | None = None
        self.transcode: Transcode | None = None
        self.arrivals = 0  # signals that an upload is under way

    async def run(self) -> None:
        source, revision = await together(self._ingest_and_verify(), self._transcode())
        decision = await self._review.wait_for_decision(source, revision)
        if decision.approved:
            await self._publish(revision)
        else:
            await self._quarantine(decision)

    @property
    def _asset(self) -> Asset:
        return self._record.asset

    @property
    def _job(self) -> Job:
        return self._record.job

    async def _ingest_and_verify(self) -> Verified:
        if self._asset.source:
            return self._asset.source
        if self._asset.state == State.UPLOADING:
            left = self._job.policy.upload_seconds - (workflow.now() - self._asset.state_since).total_seconds()
            # When the time is up, the ingest finds out how far the upload came.
            await within(max(left, 0.001), "upload expiry", lambda: self._asset.intake.uploaded)
        await self._record.enter(State.INGESTING)
        summary = "fetch and checksum" if self._asset.intake.link else "checksum"
        source = await self._io(IngestActivities.ingest, self._asset.intake, summary=summary, hours=72)
        await self._record.enter(State.TRANSCODING, source=source)
        return source

    async def _transcode(self) -> str:
        if self._asset.revision:
            return self._asset.revision
        job, self.transcode = self._job, Transcode(self._record, self._job, lambda: self.arrivals)
        outline = await self.transcode.run()
        made = await self._io(RevisionActivities.assemble, outline.plan, job.poster, summary="manifests", hours=1)
        stored = self._asset.rendition_bytes + made.size  # the sweep counts it again
        await self._record.change(
            entries=made.entries, facts=made.facts, notes=made.notes, rendition_bytes=stored, watchable=False
        )
        return made.revision

    async def _publish(self, revision: str) -> None:
        public = await self._io(RevisionActivities.publish, revision, summary=f"publish {revision}", hours=24)
        asset = self._asset
        assert asset.source and asset.decision
        live = Live(
            edit=self._job.edit,
            source_sha256=asset.source.sha256,
            decision=asset.decision,
            entries=asset.entries,
            facts=asset.facts,
            notes=asset.notes,
        )
        self._record.job = self._job.replace(live=live)
        outputs = asset.replace(public_keys=public.keys).published_at(public.base_url).outputs
        await self._record.enter(State.PUBLISHED, live_revision=revision, public_keys=public.keys, outputs=outputs)

    async def _quarantine(self, decision: Decision) -> None:
        await self._io(RevisionActivities.quarantine, decision, summary="quarantine", hours=24, until_done=True)
        self._quarantined = decision

    async def tidy(self) -> None:
        """Make the stores match an asset that is at rest. The catalog remembers that this is owed."""
        asset, left = self._asset, 0
        # Nothing may be erased on the strength of a state that the catalog does not have yet.
        await workflow.wait_condition(lambda: self._record.saved)
        if asset.deleted:
            await self._io(RevisionActivities.erase, asset.intake.generation, summary="erase", hours=6, until_done=True)
        else:
            if asset.state == State.REJECTED and asset.decision and asset.decision is not self._quarantined:
                await self._quarantine(asset.decision)
            sweep = Sweep(
                keep=asset.revision if asset.state == State.WITHDRAWN else asset.live_revision,
                live=asset.live_revision,
                abandoned=asset.revision if asset.decision and asset.decision.approved else None,
                intake=asset.intake,
            )
            left = await self._io(RevisionActivities.sweep, sweep, summary="sweep leftovers", hours=6, until_done=True)
        if self._asset.sequence == asset.sequence:  # or else a command has asked for more meanwhile
            await self._record.change(tidying=False, rendition_bytes=left)

    async def _io(self, method: Callable[..., Awaitable[T]], *arguments: Any, **options: Any) -> T:
        return await step(method, self._job.asset_id, *arguments, policy=self._job.policy, queue=Queue.IO, **options)
