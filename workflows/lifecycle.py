"""One revision's way from upload to publish. Run again, it skips what is done."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from temporalio import workflow

from activities.ingest import IngestActivities
from activities.revision import RevisionActivities
from activities.transcode import TranscodeActivities
from rushes.model.asset import Asset, Decision, Verified
from rushes.model.job import Job
from rushes.model.names import PROGRESS_MEMO, Queue
from rushes.model.state import State
from rushes.model.work import Work
from rushes.tasks import together
from workflows.record import Record
from workflows.review import Review
from workflows.steps import step
from workflows.window import Window

T = TypeVar("T")


class Lifecycle:
    def __init__(self, job: Job, record: Record, review: Review) -> None:
        self._job, self._record, self._review = job, record, review
        self.window: Window | None = None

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

    async def _ingest_and_verify(self) -> Verified:
        if self._asset.source:
            return self._asset.source
        if self._asset.state == State.UPLOADING:
            with suppress(asyncio.TimeoutError):  # the ingest then finds out how far the upload came
                await workflow.wait_condition(
                    lambda: self._asset.intake.uploaded,
                    timeout=self._job.policy.upload_seconds,
                    timeout_summary="upload expiry",
                )
        await self._record.enter(State.INGESTING)
        summary = "fetch and checksum" if self._asset.intake.link else "checksum"
        source = await self._io(IngestActivities.ingest, self._asset.intake, summary=summary, hours=72)
        await self._record.enter(State.TRANSCODING, source=source)
        return source

    async def _transcode(self) -> str:
        if self._asset.revision:
            return self._asset.revision
        await workflow.wait_condition(lambda: self._asset.source is not None)
        job, source = self._job, self._asset.source
        assert source
        outline = await step(
            TranscodeActivities.plan,
            job,
            source,
            policy=job.policy,
            queue=Queue.CPU,
            summary="plan",
            hours=12,
        )
        work = Work(asset_id=job.asset_id, source=source, plan=outline.plan, stall_seconds=job.policy.stall_seconds)
        self.window = Window(work, job.policy, job.profile.video.queue if job.profile.video else Queue.CPU)
        try:
            await together(self._record.change(facts=outline.facts), self.window.run_series(outline.encode))
            await self.window.run_series(outline.finish)
            made = await self._io(RevisionActivities.assemble, outline.plan, summary="manifests", hours=1)
        finally:
            self.window = None
            workflow.upsert_memo({PROGRESS_MEMO: 0})
        await self._record.change(entries=made.entries, notes=made.notes)
        return made.revision

    async def _publish(self, revision: str) -> None:
        public = await self._io(RevisionActivities.publish, revision, summary=f"publish {revision}", hours=24)
        outputs = self._asset.replace(public_keys=public.keys).published_at(public.base_url).outputs
        await self._record.enter(State.PUBLISHED, live_revision=revision, public_keys=public.keys, outputs=outputs)
        await self.sweep()

    async def _quarantine(self, decision: Decision) -> None:
        await self._io(RevisionActivities.quarantine, decision, summary="quarantine", hours=24, until_done=True)

    async def sweep(self) -> None:
        live = self._asset.live_revision
        await self._io(RevisionActivities.sweep, live, summary="sweep leftovers", hours=6, until_done=True)

    async def _io(self, method: Callable[..., Awaitable[T]], argument: Any, **options: Any) -> T:
        return await step(method, self._job.asset_id, argument, policy=self._job.policy, queue=Queue.IO, **options)
