"""Putting an approved revision on every origin when its time has come, and taking revisions off them."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from temporalio import workflow
from temporalio.exceptions import FailureError

from activities.publish import PublishActivities
from activities.record import RecordActivities
from rushes.model.asset import Decision
from rushes.model.job import Live
from rushes.model.state import State
from rushes.model.work import Keep, Release
from rushes.tasks import together
from workflows.record import Record, event
from workflows.steps import within

_FIRST = 1  # a takedown is urgent even where the title was idle work


class Publisher:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.woken = False  # a pause may have ended

    async def publish(self, decision: Decision) -> None:
        record, revision = self._record, decision.revision
        # If it was live before and is given up now, it must count as a leftover.
        others = {name: since for name, since in record.job.superseded.items() if name != revision}
        record.job = record.job.replace(superseded=others)
        try:
            release = await self._stage(revision)
            await self._on_each(release.origins, PublishActivities.switch, release, "switch")
        except FailureError:
            with suppress(FailureError):  # what cannot be reached now is cleared when the asset comes to rest
                await self.take_down(until_done=False)
            raise
        await self._announce(decision, release)

    async def _stage(self, revision: str) -> Release:
        record = self._record
        while True:
            await self._wait_for_release()
            playback = record.job.policy.publish.playback
            release = await record.io(PublishActivities.plan_release, revision, playback, summary="origins", hours=1)
            await self._on_each(release.origins, PublishActivities.stage, release, f"copy {revision} to")
            if not await record.ask_catalog(RecordActivities.is_paused) and self._seconds_to_release() <= 0:
                return release
            await self.take_down(until_done=False)  # it was held back during the copy

    async def take_down(self, until_done: bool = True) -> None:
        """All but the live revision and those that it superseded."""
        record, options = self._record, {"until_done": until_done, "priority": _FIRST}
        # Nothing may be taken down on the strength of a state that the catalog does not have yet.
        await workflow.wait_condition(lambda: record.saved)
        keep = Keep(live=record.asset.live_revision, superseded=tuple(record.job.superseded))
        find = PublishActivities.origins_to_clear
        origins = await record.io(find, keep, record.job.cleared, summary="find public leftovers", hours=1, **options)
        if new := [origin for origin in origins if origin not in record.job.cleared]:
            record.job = record.job.replace(cleared=(*record.job.cleared, *new))
            await record.change()  # before their ledgers go, which are the only other record of them
        await self._on_each(origins, PublishActivities.take_down, keep, "take down from", **options)

    async def _on_each(
        self,
        origins: Sequence[str],
        method: Callable[..., Awaitable[None]],
        terms: object,
        verb: str,
        **options: Any,
    ) -> None:
        """One origin's failure does not stop the others."""
        failures = []

        async def on(origin: str) -> None:
            try:
                await self._record.io(method, origin, terms, summary=f"{verb} {origin}", hours=24, **options)
            except FailureError as error:
                failures.append(error)

        await together(*map(on, origins))
        if failures:
            raise failures[0]

    def _seconds_to_release(self) -> float:
        release_at = self._record.asset.release_at
        return (release_at - workflow.now()).total_seconds() if release_at else 0

    async def _wait_for_release(self) -> None:
        while await self._waited():
            pass

    async def _waited(self) -> bool:
        """Whether anything stood in the way. If so, something else may by now."""
        record, self.woken = self._record, False
        if (left := self._seconds_to_release()) > 0:
            release_at = record.asset.release_at
            await within(left, "release time", lambda: record.asset.release_at != release_at)
            return True
        if await record.ask_catalog(RecordActivities.is_paused):
            await record.change(event("paused"))
            await together(workflow.wait_condition(lambda: self.woken))
            return True
        return self._seconds_to_release() > 0

    async def _announce(self, decision: Decision, release: Release) -> None:
        asset, job, now = self._record.asset, self._record.job, workflow.now()
        shown = {name: getattr(asset, name) for name in ("stage", "entries", "facts", "notes")}
        live = Live(edit=job.edit, source_sha256=release.source_sha256, decision=decision, since=now, **shown)
        superseded = job.superseded | ({asset.live_revision: now} if asset.live_revision else {})
        superseded.pop(decision.revision, None)
        flags = asset.flags
        if job.contested:  # what was reported is not left up for those who are watching it
            superseded, flags = {}, asset.flags_but("reported")
        self._record.job = job.replace(live=live, approved_proxy=None, superseded=superseded, contested=False)
        public: dict[str, Any] = {"public_keys": release.keys, "playback": release.playback}
        # The gateway signs the URLs of private playback when it answers, so that no history holds one.
        outputs = asset.replace(**public).published_at(release.base_url).outputs if release.playback == "public" else {}
        await self._record.enter(
            State.PUBLISHED, live_revision=decision.revision, outputs=outputs, flags=flags, **public
        )
