"""Making an asset: once for each idempotency key, in the tenant's store, and within its quota."""

import re
import secrets
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from rushes.catalog import usage
from rushes.catalog.assets import Idempotency
from rushes.gateway.attachments import Attachments
from rushes.gateway.terms import Terms
from rushes.model.asset import Asset, Event, Intake
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.ids import new_id
from rushes.model.job import Job, Save
from rushes.model.recording import Recording
from rushes.model.requests import NewAsset, SourceRequest
from rushes.model.state import State
from rushes.storage import layout
lazy from rushes.storage.guard import Guard
lazy from rushes.storage.live.address import stream_address


def hashed_key(idempotency_key: str) -> str:
    return sha256(idempotency_key.encode(errors="surrogatepass")).hexdigest()


class Creation(Terms):
    async def create(self, caller: Caller, request: NewAsset, idempotency_key: str | None = None) -> Asset:
        caller.require(Role.SUBMIT)
        once = Idempotency(hashed_key(idempotency_key), _hashed(request)) if idempotency_key else None
        if once and (earlier := await self._made_before(caller, once)):
            return earlier
        self._check_priorities(caller, request.priority)
        await self._check_backlog(caller, request.priority)
        attachments = Attachments()
        job = Job(
            asset_id=new_id(self._store_for(caller, request.store)),
            profile=self._profile(caller, request.profile, attachments),
            policy=self._policy_for(caller, request),
            captions=tuple(map(attachments.caption, request.subtitles)),
        )
        job = job.replace(flows=self._hooked(caller, job.policy, attachments))
        store, now = self.stores.of(job.asset_id).private, datetime.now(UTC)
        intake = await self._intake(caller, job.asset_id, request, -attachments.size, request.record)
        await attachments.keep(store, layout.attachments(job.asset_id))
        asset = Asset(
            id=job.asset_id,
            state=State.INGESTING if intake.link else State.UPLOADING,
            title=request.title or _title_from(None if request.record else request.url) or job.asset_id,
            tenant=caller.tenant,
            approvals_needed=0 if job.policy.review.when == "none" else job.policy.review.approvers,
            playback=job.policy.publish.playback,
            intake=intake,
            rendition_bytes=attachments.size,
            created_at=now,
            state_since=now,
            **request.model_dump(include={"priority", "external_id", "metadata", "batch", "release_at"}),
        )
        first = Save(
            asset=asset, events=(Event(at=now, kind="state", actor=caller.actor, detail={"state": asset.state}),)
        )
        try:
            added = await self.catalog.assets.add(first, job, once, self.config.tenant(caller.tenant).quota)
        except RushesError as error:
            if error.code == Code.QUOTA_EXCEEDED:  # another request took the room
                await store.clear(layout.asset(asset.id))
            raise
        if not added:
            await store.clear(layout.asset(asset.id))  # the same request, sent twice at once
            return await self.create(caller, request, idempotency_key)
        await self.runs.start(asset, job)
        return asset

    async def _made_before(self, caller: Caller, once: Idempotency) -> Asset | None:
        if not (found := await self.catalog.assets.claimed(caller.tenant, [once.key])):
            return None
        asset, request = found[once.key]
        if request != once.request:
            raise RushesError(Code.KEY_REUSED)
        if asset.deleted:
            raise RushesError(Code.NOT_FOUND, "The asset that was made with this idempotency key has been deleted.")
        if not asset.idle:
            await self.runs.start(asset)  # the first request may have died before it did
        return self.shown(caller, asset)

    async def _intake(
        self, caller: Caller, asset_id: str, request: SourceRequest, freed: int, recording: Recording | None
    ) -> Intake:
        """`freed` is what the request gives back of the quota, or if negative, takes besides the source."""
        link = None
        if (room := await self._room(caller)) is not None:
            room += freed
            if (request.size or request.url) and room < (request.size or 1):
                raise usage.over_quota(room)
        if request.url is not None:
            guard = Guard.of(self.settings)
            stream_address(request.url, guard) if recording else guard.check_url(request.url)
            # A URL can hold a secret, so the history and the catalog get only its key.
            link = layout.link(asset_id, secrets.token_hex(8))
            await self.stores.of(asset_id).private.put(link, request.url.encode())
        sums = {"sha256": request.sha256, "md5": request.md5}
        return Intake(link=link, size=request.size, **sums, room=room, recording=recording if link else None)


def _hashed(request: NewAsset) -> str:
    """The same for the same request, whatever the order of its metadata and whatever fields a later release adds."""
    ordered = request.replace(metadata=dict(sorted(request.metadata.items())))
    return sha256(ordered.model_dump_json(exclude_defaults=True).encode()).hexdigest()


def _title_from(url: str | None) -> str:
    """Only what looks like a file's name: anything else may be a secret, and a title enters the history."""
    name = unquote(PurePosixPath(urlsplit(url or "").path).name).partition(";")[0]
    return "".join(filter(str.isprintable, name))[:500] if re.search(r".\.[A-Za-z0-9]{2,4}\Z", name) else ""
