"""One revision's way from upload to publish. Run again, it skips what is done."""

from temporalio import workflow

from activities.ingest import IngestActivities
from activities.revision import RevisionActivities
from rushes.model.asset import Asset, Decision, Verified
from rushes.model.job import Approval, Job, Remark
from rushes.model.names import FETCH_QUEUE, POLICY_ACTOR, Queue
from rushes.model.state import State
from rushes.tasks import together
from workflows import revising
from workflows.hooks import Hooks
from workflows.publisher import Publisher
from workflows.record import Record
from workflows.recording import record_stream
from workflows.review import Review
from workflows.stages import next_stage
from workflows.steps import within
from workflows.tidying import Tidying
from workflows.transcode import Transcode


class Lifecycle:
    def __init__(self, record: Record, review: Review) -> None:
        self._record, self._review = record, review
        self.publisher, self.hooks = Publisher(record), Hooks(record)
        self._tidying = Tidying(record, self.publisher)
        self.transcode: Transcode | None = None
        self.arrivals = 0  # signals that an upload is under way

    async def run(self) -> None:
        if self.hooks.encoding_waits and not await self._admit():
            return
        source, revision = await together(self._admit(), self._transcode())
        if self._review.is_due(source) and not await self.hooks.before_review(revision):
            return
        decision = await self._review.wait_for_decision(source, revision)
        if not decision.approved:
            await self._tidying.quarantine()
        elif self._asset.stage == "proxy":
            await self._go_on_from_proxy(decision)
        else:
            await self.publisher.publish(decision)

    async def tidy(self) -> None:
        await self.hooks.announce()
        if self._asset.state == State.PUBLISHED and self._asset.stage == "first_rungs":
            await revising.encode_again(self._record)
        elif self._job.contested:  # an edit was cancelled or has failed, which answers no report
            await self.publisher.take_down()
            await revising.reopen(self._record, Remark(actor=POLICY_ACTOR, reason="The report is still open."))
        else:
            await self._tidying.run()

    @property
    def _asset(self) -> Asset:
        return self._record.asset

    @property
    def _job(self) -> Job:
        return self._record.job

    async def _admit(self) -> Verified | None:
        """None if a flow has rejected it."""
        source = await self._ingest_and_verify()
        return source if await self.hooks.after_ingest(source) else None

    async def _ingest_and_verify(self) -> Verified:
        if self._asset.source:
            return self._asset.source
        if self._asset.state == State.UPLOADING:
            left = self._job.policy.upload_seconds - (workflow.now() - self._asset.state_since).total_seconds()
            # When the time is up, the ingest finds out how far the upload came.
            await within(max(left, 0.001), "upload expiry", lambda: self._asset.intake.uploaded)
        await self._record.enter(State.INGESTING)
        if self._asset.intake.recording:
            await record_stream(self._record)
        intake, on_hold = self._asset.intake, bool(self._asset.hold)
        summary, queue = ("fetch and checksum", FETCH_QUEUE) if intake.fetched else ("checksum", Queue.IO)
        source = await self._record.io(IngestActivities.ingest, intake, on_hold, queue=queue, summary=summary, hours=72)
        await self._record.enter(State.TRANSCODING, source=source)
        return source

    async def _transcode(self) -> str:
        if revision := self._asset.revision:
            if revision in self._job.quarantined and self._asset.state != State.REJECTED:
                await self._tidying.restore(revision)
            return revision
        await self._tidying.take_offers()
        stage, job = await next_stage(self._record)
        self.transcode = Transcode(self._record, job.replace(flows={}), lambda: self.arrivals)
        plan = (await self.transcode.run()).plan
        made = await self._record.io(RevisionActivities.assemble, plan, job.poster, summary="manifests", hours=1)
        counted = bool(self._asset.entries)  # before its flow failed, and it was retried
        stored = self._asset.rendition_bytes + (0 if counted else made.size)  # the sweep counts it again
        shown = {"entries": made.entries, "facts": made.facts, "notes": made.notes}
        await self._record.change(**shown, stage=stage, rendition_bytes=stored, watchable=False)
        return made.revision

    async def _go_on_from_proxy(self, decision: Decision) -> None:
        seen = await self._record.io(RevisionActivities.source_of, decision.revision, summary="approval", hours=1)
        approval = Approval(edit=self._job.edit, source_sha256=seen, decision=decision)
        self._record.job = self._job.replace(approved_proxy=approval)
        await revising.encode_again(self._record)
