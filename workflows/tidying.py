"""Making the stores match an asset that is at rest. The catalog remembers that this is owed."""

from datetime import datetime, timedelta

from temporalio import workflow

from activities.ingest import IngestActivities
from activities.record import RecordActivities
from activities.revision import RevisionActivities
from rushes.model.asset import Asset, Decision
from rushes.model.job import Edit, SecondSweep
from rushes.model.names import POLICY_ACTOR
from rushes.model.state import State
from rushes.model.work import Sweep
from workflows.publisher import Publisher
from workflows.record import Record, event

_STUBBORN = {"hours": 24, "until_done": True}


class Tidying:
    def __init__(self, record: Record, publisher: Publisher) -> None:
        self._record, self._publisher = record, publisher
        self._quarantined: Decision | None = None

    async def run(self) -> None:
        record, begun, began_at = self._record, self._record.asset, workflow.now()
        erasing = not begun.hold and not begun.deleted
        due = await self._apply_retention() if erasing else None
        await self._publisher.take_down()  # which first waits until the catalog has the state
        await self._set_aside()
        await self._keep_recording()
        left = await self._sweep() if erasing else begun.rendition_bytes
        if begun.deleted:
            await record.io(RevisionActivities.erase, begun.intake.generation, summary="erase", **_STUBBORN)
        if due := min(filter(None, [due, self._second_sweep(begun, began_at)]), default=None):
            await record.ask_catalog(RecordActivities.set_alarm, due)
        if record.asset.sequence == begun.sequence:  # or else a command has asked for more meanwhile
            await record.change(tidying=False, rendition_bytes=0 if begun.deleted else left)

    def _second_sweep(self, begun: Asset, began_at: datetime) -> datetime | None:
        """When to do all this again, for writes that a step had sent before it was cut off, and that land late.

        A run is not told of attempts that Temporal has repeated, so every ending counts but a plain publish.
        """
        record, job = self._record, self._record.job
        if (second := job.second_sweep) and second.sequence == begun.sequence:
            if second.at > began_at:
                return second.at
            record.job = job.replace(cleared=(), second_sweep=None)
        elif begun.state != State.PUBLISHED or job.cleared:
            at = workflow.now() + timedelta(seconds=job.policy.second_sweep_seconds)
            record.job = job.replace(second_sweep=SecondSweep(sequence=begun.sequence, at=at))
            return at
        return None

    async def quarantine(self) -> None:
        await self._publisher.take_down()  # it may be the live revision that was rejected
        await self._set_aside()

    async def _set_aside(self) -> None:
        record, asset = self._record, self._record.asset
        decision = asset.decision if asset.state == State.REJECTED else None
        if not decision or decision is self._quarantined:
            return
        # Neither an expiry nor a bad caption on a live asset says anything about the file.
        if asset.source and decision.actor != POLICY_ACTOR and not asset.live_revision:
            await record.ask_catalog(RecordActivities.note_rejection, asset.source.sha256, decision.reason_code)
        if asset.revision:  # or else it was deleted, or its time in quarantine is over
            await record.io(RevisionActivities.quarantine, decision, summary="quarantine", **_STUBBORN)
        self._quarantined = decision

    async def _keep_recording(self) -> None:
        """One that was cancelled or has failed becomes the source, since a stream cannot be had again."""
        record, asset = self._record, self._record.asset
        if asset.intake.recording and not asset.source and not asset.deleted:
            intake = asset.intake.replace(uploaded=True, size=None, sha256=None, md5=None)
            source = await record.io(
                IngestActivities.ingest, intake, bool(asset.hold), summary="keep the recording", **_STUBBORN
            )
            await record.change(source=source, intake=intake.replace(size=source.size))

    async def restore(self, revision: str) -> None:
        record = self._record
        await record.io(RevisionActivities.restore, revision, summary="back from quarantine", hours=24)
        if record.asset.state != State.REJECTED:  # again, meanwhile
            kept = {name: since for name, since in record.job.quarantined.items() if name != revision}
            record.job = record.job.replace(quarantined=kept)

    async def take_offers(self) -> None:
        record = self._record
        if taken := record.job.offers:
            await record.io(RevisionActivities.take_offers, taken, summary="attachments", **_STUBBORN)
            record.job = record.job.replace(offers=tuple(name for name in record.job.offers if name not in taken))

    async def _sweep(self) -> int:
        await self.take_offers()
        asset, job = self._record.asset, self._record.job
        edits = [job.edit, *(each.edit for each in (job.live, job.approved_proxy) if each)]
        if (bundle := job.flows.get("after_ingest")) and "after_ingest" not in job.hooked:  # it may yet choose one
            edits += [Edit(profile=profile) for profile in bundle.profiles.values()]
        only_copy = asset.source_erased and asset.state != State.REJECTED  # which has it in quarantine
        sweep = Sweep(
            keep=asset.live_revision or (asset.revision if only_copy or asset.state == State.WITHDRAWN else None),
            quarantined=tuple(job.quarantined),
            attachments=tuple(sorted({name for edit in edits for name in edit.attachments()})),
            source=not asset.source_erased,
            intake=asset.intake,
        )
        return await self._record.io(RevisionActivities.sweep, sweep, summary="sweep leftovers", **_STUBBORN)

    async def _apply_retention(self) -> datetime | None:
        """Strike what is due from the record, so that the sweep erases it. Returns when the next thing is due."""
        asset, job, rules = self._record.asset, self._record.job, self._record.job.policy.retention
        ahead: list[datetime] = []

        def over(since: datetime, seconds: float | None) -> bool:
            if seconds is not None and (end := since + timedelta(seconds=seconds)) > workflow.now():
                ahead.append(end)
                return False
            return seconds is not None

        quarantined = {name: at for name, at in job.quarantined.items() if not over(at, rules.quarantine_seconds)}
        superseded = {name: at for name, at in job.superseded.items() if not over(at, rules.superseded_seconds)}
        gone = [f"quarantine {name}" for name in job.quarantined if name not in quarantined]
        gone += [f"superseded {name}" for name in job.superseded if name not in superseded]
        if asset.state == State.REJECTED and asset.revision not in quarantined:
            asset = asset.replace(revision=None, entries={})
        if not asset.source_erased:  # which leaves the renditions as the only copy
            if asset.state == State.WITHDRAWN and asset.revision and over(asset.state_since, rules.withdrawn_seconds):
                gone.append(f"renditions {asset.revision}")
                asset = asset.replace(revision=None, entries={})
            if job.live and job.live.stage == "full" and over(job.live.since, rules.source_seconds):
                gone.append("source")
                asset = asset.replace(source_erased=True)
        if gone:
            self._record.job = job.replace(quarantined=quarantined, superseded=superseded)
            changes = asset.model_dump(include={"revision", "entries", "source_erased"})
            await self._record.change(event("retention", POLICY_ACTOR, erased=gone), **changes)
        return min(ahead, default=None)
