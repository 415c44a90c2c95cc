"""The mixed load: what callers and reviewers do with one asset, and what must then become of it."""

import asyncio
import time
from contextlib import suppress

import aiohttp
from botocore.exceptions import BotoCoreError, ClientError
from temporalio.service import RPCError

from rushes.client import Code, NewAsset, RushesError, State
from rushes.model.profile import Profile
from rushes.model.revision import Revision
from rushes.model.state import AT_REST
from rushes.storage import layout
from tests.drills.site import SECRET

VIDEO = {"rungs": [180, 90], "segment_seconds": 1, "chunk_seconds": 1, "passthrough": False}
MUSIC = {"video": None, "music": {"bitrates": [64], "flac": True, "preview_seconds": 1}}
HASTY, SCREENED = "fast", "efficient"  # built-in profiles, which here stand for policies
_HOOKS = {"before_review": "screen", "after_publish": "screen"}
CONFIG = {"profile_policies": {HASTY: {"review": {"expire_seconds": 1}}, SCREENED: {"hooks": _HOOKS}}}
FLOW = {"steps": {"scan": {"call": "analyze"}, "pause": {"needs": ["scan"], "suspend": {"seconds": 1}}}}
# A person retries what these suspend. Any other error is a finding, unless the story asks for it.
OUTAGES = {Code.WORKER_LOST, Code.STORAGE_ERROR, Code.NOT_SERVED, Code.FFMPEG_KILLED, Code.FFMPEG_STALLED}
OUTAGES |= {Code.FFMPEG_FAILED, Code.DISK_FULL, Code.FLOW_FAILED, Code.SOURCE_UNREACHABLE}
_PASSING = (Code.UNAVAILABLE, Code.STORAGE_ERROR, Code.RATE_LIMITED, Code.WRONG_OFFSET)
_BROKEN = (aiohttp.ClientError, BotoCoreError, ClientError, RPCError)


async def insist(call, *arguments):
    """As a caller does during an outage. The drill's deadline bounds it."""
    while True:
        try:
            return await call(*arguments)
        except RushesError as error:
            if error.code not in _PASSING:
                raise
        except _BROKEN:
            pass
        await asyncio.sleep(0.5)


class Story:
    def __init__(self, site, sources, chance, plot, number):
        self.site, self.client, self.sources, self.chance = site, site.client, sources, chance
        self.plot, self.number = plot, number
        self.clip = chance.choice(sources.videos)
        self.id = None
        self.ends = set()  # the states in which it may end
        self.approvals = {}  # by revision, when the first was sent
        self.answered = 0  # decisions that Rushes accepted or refused
        self.publications = 1  # at most
        self.trimmed = 0  # seconds, in the edit that is to be live
        self.rungs = len(VIDEO["rungs"])
        self.encodes_once = True
        self.has_source = self.deleted = False
        self.retries = []
        self.seen = self.mishap = ""

    def __str__(self):
        return f"{self.number} {self.plot} {self.id}"

    async def play(self):
        await getattr(self, self.plot)()

    # Steps

    async def create(self, **fields):
        fields = {"profile": {"video": VIDEO, "reuse": False}, "sha256": self.clip.sha256, **fields}
        request = NewAsset.model_validate({"metadata": {"note": SECRET}, "title": self.plot, **fields})
        self.id = (await insist(self.client.create, request, f"story-{self.number}")).id

    async def submit(self, **fields):
        way, size = self.chance.choice(["gateway", "url", "direct"]), self.clip.path.stat().st_size
        if way == "url":
            self.site.files[self.clip.path.name] = self.clip.path
            await self.create(url=f"{self.site.callers_url}/{self.clip.path.name}?token={SECRET}", **fields)
            return
        await self.create(size=size, **fields)
        if way == "gateway":
            await insist(self.client.upload, self.id, self.clip.path)
        else:
            await insist(self._send_parts)
            await insist(self.client.complete_upload, self.id)

    async def _send_parts(self):
        for part in (await self.client.direct_upload(self.id, multipart=True)).parts:
            data = self.clip.path.read_bytes()[part.offset : part.offset + part.size]
            async with self.site.http.put(part.url, data=data, raise_for_status=True):
                pass

    async def look(self):
        return await insist(self.site.catalog.assets.get, self.id)

    async def reach(self, *states, error=None):
        while True:
            asset = await self.look()
            code, self.seen = asset.error and asset.error.code, asset.state
            if asset.state in states and code == error:
                self.has_source |= bool(asset.source)
                return asset
            if asset.state == State.SUSPENDED and code in OUTAGES:
                self.retries.append(code.value)
                await self.attempt(self.client.retry)
            else:
                assert asset.state not in AT_REST | {State.SUSPENDED}, f"is {asset.state}: {asset.error}"
            await asyncio.sleep(0.3)

    async def attempt(self, command, *arguments):
        """Whether it was accepted. After an outage a refusal can also mean that the first try took effect."""
        try:
            await insist(command, self.id, *arguments)
        except RushesError as error:
            if error.code not in (Code.WRONG_STATE, Code.WRONG_REVISION):
                raise
            return False
        return True

    async def decide(self, revision, approved=True):
        if approved:
            self.approvals.setdefault(revision, time.time())
        command = (self.client.approve, revision) if approved else (self.client.reject, revision, "drill")
        accepted = await self.attempt(*command)
        self.answered += 1
        return accepted

    async def in_review(self, **fields):
        await self.submit(**fields)
        return (await self.reach(State.IN_REVIEW)).revision

    async def end(self, *states, error=None):
        self.ends = set(states)
        await self.reach(*states, error=error)

    async def damage(self, revision):
        def flip():
            files = Revision.model_validate_json(self.site.get(f"private/{layout.revision(self.id, revision)}")).files
            key = f"private/{files['180p/2.m4s'].key}"
            self.site.put(key, self.site.get(key)[:-40] + bytes(40))

        self.encodes_once = False
        await insist(asyncio.to_thread, flip)

    # Plots

    async def approved(self, **fields):
        await self.decide(await self.in_review(**fields))
        await self.end(State.PUBLISHED)

    async def music(self):
        self.clip = self.sources.music
        await self.approved(profile=MUSIC | {"reuse": False})

    async def screened(self):
        self.rungs = 1
        await self.approved(profile=SCREENED)
        runs = await insist(self._flow_runs)
        assert any(run.hook == "before_review" and run.state == "succeeded" for run in runs), "it skipped its flow"

    async def _flow_runs(self):
        return [run async for run in self.client.runs(asset_id=self.id)]

    async def reused(self):
        await self.approved(profile={"video": VIDEO})

    async def approved_thrice_at_once(self):
        revision = await self.in_review()
        run = self.site.temporal.get_workflow_handle(self.id)

        async def signal():
            with suppress(RPCError):
                await run.signal("approve", {"revision": revision})

        accepted = await asyncio.gather(self.decide(revision), self.decide(revision), signal())
        assert not all(accepted[:2]), "two approvals were accepted"
        await self.end(State.PUBLISHED)
        assert not await self.decide(revision), "a late approval was accepted"

    async def approved_against_rejection(self):
        revision = await self.in_review()
        yes, no = await asyncio.gather(self.decide(revision), self.decide(revision, approved=False))
        assert not (yes and no), "both decisions were accepted"
        await self.end(*[State.PUBLISHED] * (not no), *[State.REJECTED] * (not yes))

    async def approved_against_cancel(self):
        revision = await self.in_review()

        async def cancel():
            await asyncio.sleep(self.chance.choice([0, 0, 0.1, 0.5]))
            return await self.attempt(self.client.cancel)

        cancelled, _ = await asyncio.gather(cancel(), self.decide(revision))
        await self.end(State.CANCELLED, *[State.PUBLISHED] * (not cancelled))

    async def never_approved(self):
        """Decisions come early and for another revision."""
        await self.submit()
        assert not await self.decide("early"), "an early approval was accepted"
        await self.reach(State.IN_REVIEW)
        assert not await self.decide("0123456789abcdef"), "an approval of another revision was accepted"
        await self.end(State.IN_REVIEW)

    async def expired(self):
        await self.submit(profile=HASTY)
        await self.end(State.SUSPENDED, error=Code.REVIEW_EXPIRED)

    async def rejected(self):
        await self.decide(await self.in_review(), approved=False)
        await self.end(State.REJECTED)

    async def cancelled_while_encoding(self):
        await self.submit()
        await self.reach(State.TRANSCODING, State.IN_REVIEW)
        await asyncio.sleep(self.chance.random())
        await self.attempt(self.client.cancel)
        await self.end(State.CANCELLED)

    async def abandoned_upload(self):
        await self.create(size=self.clip.path.stat().st_size)
        await insist(self._send_parts)
        await self.attempt(self.client.cancel)
        await self.end(State.CANCELLED)

    async def withdrawn(self):
        await self.approved()
        await insist(self.client.withdraw, self.id)
        await self.end(State.WITHDRAWN)

    async def erased(self):
        await self.approved()
        await insist(self.client.delete, self.id)
        self.deleted = True
        await self.end(State.WITHDRAWN)

    async def _reencode(self, profile):
        """Sent again only if it had no effect: each that arrives starts the encode anew."""
        self.publications, self.encodes_once, before = 2, False, (await self.look()).sequence

        async def once():
            if (await self.look()).sequence == before:
                await self.client.reencode(self.id, Profile.model_validate(profile | {"reuse": False}))

        await insist(once)

    async def further_rungs(self):
        await self.approved(profile={"video": VIDEO | {"rungs": [90]}, "reuse": False})
        await self._reencode({"video": VIDEO})
        self.approvals[None] = time.time()  # whichever revision inherits it
        await self.end(State.PUBLISHED)

    async def another_edit(self):
        await self.approved()
        await self._reencode({"video": VIDEO, "trim": {"start": 1}})
        await self.decide((await self.reach(State.IN_REVIEW)).revision)
        self.trimmed = 1
        await self.end(State.PUBLISHED)

    async def damaged_then_approved(self):
        await self.damage(revision := await self.in_review())
        await self.decide(revision)
        await self.reach(State.SUSPENDED, error=Code.DAMAGED_OBJECT)
        await self.attempt(self.client.retry)
        await self.decide((await self.reach(State.IN_REVIEW)).revision)
        await self.end(State.PUBLISHED)

    async def damaged_then_rejected(self):
        await self.damage(revision := await self.in_review())
        await self.decide(revision, approved=False)
        await self.end(State.REJECTED)

    async def not_media(self):
        self.clip = self.sources.junk
        await self.submit()
        await self.end(State.FAILED, error=Code.NOT_MEDIA)

    async def wrong_checksum(self):
        await self.submit(sha256="0" * 64)
        await self.end(State.SUSPENDED, error=Code.CHECKSUM_MISMATCH)


# One round of the load.
PLOTS = [
    *("approved", "approved_thrice_at_once", "approved_against_cancel", "damaged_then_approved", "never_approved"),
    *("withdrawn", "music", "approved_against_rejection", "cancelled_while_encoding", "damaged_then_rejected"),
    *("abandoned_upload", "expired", "another_edit", "erased", "not_media", "wrong_checksum", "further_rungs"),
    *("rejected", "reused", "screened", "approved_against_cancel", "approved", "approved_thrice_at_once"),
]
