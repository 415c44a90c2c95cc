"""What callers can do, whichever interface they come through."""

import secrets
import time
from collections.abc import AsyncIterable, AsyncIterator
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Self
from urllib.parse import unquote, urlsplit

from temporalio.client import Client

from rushes.catalog.catalog import Catalog
from rushes.gateway.attachments import Attachments
from rushes.gateway.previews import Previews
from rushes.gateway.runs import Runs
from rushes.model import names
from rushes.model.asset import Asset, Decision, Event, Intake, Page
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.job import Job, Retry, Save
from rushes.model.policy import load_policy
from rushes.model.profile import named_profile
from rushes.model.requests import NewAsset, SourceRequest, Verdict
from rushes.model.state import AT_REST, BUSY, State
from rushes.settings import Settings
from rushes.storage import layout
from rushes.storage.source import Digest, Source
from rushes.storage.stores import Stores
from rushes.tasks import bounded


class Service:
    def __init__(self, settings: Settings, catalog: Catalog, stores: Stores, runs: Runs, previews: Previews) -> None:
        self.settings, self.catalog, self.stores, self.previews = settings, catalog, stores, previews
        self._runs = runs
        self.policy = load_policy(settings.policy)
        self._published_url = settings.published_url()

    @classmethod
    async def open(cls, settings: Settings, catalog: Catalog, stores: Stores, temporal: Client) -> Self:
        previews = Previews(await catalog.keys.secret("previews"), settings.gateway_url())
        return cls(settings, catalog, stores, Runs(temporal, catalog), previews)

    async def create(self, caller: Caller, request: NewAsset) -> Asset:
        caller.require(Role.SUBMIT)
        attachments, profile = Attachments(), request.profile
        if isinstance(profile, str):
            profile = named_profile(profile, self.settings.profiles_folder)
        job = Job(
            asset_id=_new_id(),
            profile=attachments.profile(profile),
            policy=self.policy,
            captions=tuple(map(attachments.caption, request.subtitles)),
        )
        intake = await self._intake(job.asset_id, request)
        for digest, data in attachments.files.items():
            await self.stores.private.put(layout.attachment(job.asset_id, digest), data)
        now = datetime.now(UTC)
        asset = Asset(
            id=job.asset_id,
            state=State.INGESTING if intake.link else State.UPLOADING,
            title=request.title or _title_from(request.url) or job.asset_id,
            tenant=caller.tenant,
            priority=request.priority,
            intake=intake,
            created_at=now,
            state_since=now,
        )
        created = Event(at=now, kind="state", actor=caller.name, detail={"state": asset.state})
        await self.catalog.assets.add(Save(asset=asset, events=(created,)), job)
        await self._runs.start(asset)
        return asset

    async def _intake(self, asset_id: str, request: SourceRequest) -> Intake:
        link = None
        if request.url is not None:
            from rushes.storage.guard import Guard  # aiohttp is slow to import

            Guard.of(self.settings).check_url(request.url)
            # A URL can hold a secret, so the history and the catalog get only its key.
            link = layout.link(asset_id, secrets.token_hex(8))
            await self.stores.private.put(link, request.url.encode())
        return Intake(link=link, size=request.size, sha256=request.sha256, md5=request.md5)

    async def get(self, caller: Caller, asset_id: str) -> Asset:
        return await self._live(caller, await self._owned(caller, asset_id))

    async def list(self, caller: Caller, state: State | None, cursor: str | None, limit: int) -> Page:
        found = await self.catalog.assets.newest(caller.tenant, state, cursor, limit + 1)

        async def shown(asset: Asset) -> Asset:
            return await self._live(caller, asset) if asset.state in BUSY else self._shown(caller, asset)

        assets = await bounded(found[:limit], 8, shown)
        return Page(assets=assets, cursor=assets[-1].id if len(found) > limit else None)

    async def events(self, caller: Caller, asset_id: str) -> tuple[Event, ...]:
        return tuple(await self.catalog.assets.events((await self._owned(caller, asset_id)).id))

    async def uploaded_bytes(self, caller: Caller, asset_id: str) -> tuple[int, int]:
        """How much of the upload is stored, and its size."""
        asset, source, size = await self._upload(caller, asset_id)
        received = await source.received()
        if received == size and not asset.intake.uploaded:  # a gateway died after the last byte
            await self._runs.signal(asset, names.UPLOADED_SIGNAL, asset.intake.generation)
        return received, size

    async def upload(self, caller: Caller, asset_id: str, offset: int, blocks: AsyncIterable[bytes]) -> int:
        """Append to the upload, and return the new offset."""
        asset, source, size = await self._upload(caller, asset_id)
        if asset.state != State.UPLOADING:
            raise RushesError(Code.WRONG_STATE, f"The asset is {asset.state}, and takes no upload.")
        if offset != (received := await source.received()):
            raise RushesError(Code.WRONG_OFFSET, f"The upload is at byte {received}, not {offset}.")
        digest = None if offset else Digest(md5=bool(asset.intake.md5))
        offset = await source.append(offset, _at_most(size - offset, blocks), digest)
        if offset == size:
            if digest:
                await source.seal(digest)
            await self._runs.signal(asset, names.UPLOADED_SIGNAL, asset.intake.generation)
        return offset

    async def _upload(self, caller: Caller, asset_id: str) -> tuple[Asset, Source, int]:
        caller.require(Role.SUBMIT)
        asset = await self._owned(caller, asset_id)
        if asset.intake.size is None:
            raise RushesError(Code.WRONG_STATE, "The asset comes from a URL, and takes no upload.")
        return asset, Source(self.stores.private, asset.id, asset.intake.generation), asset.intake.size

    async def decide(self, caller: Caller, asset_id: str, approved: bool, verdict: Verdict) -> Asset:
        caller.require(Role.REVIEW)
        decision = Decision(approved=approved, revision=verdict.revision, actor=caller.name, reason=verdict.reason)
        return await self._command(caller, await self._owned(caller, asset_id), names.DECIDE_UPDATE, decision)

    async def cancel(self, caller: Caller, asset_id: str) -> Asset:
        caller.require(Role.SUBMIT)
        return await self._command(caller, await self._owned(caller, asset_id), names.CANCEL_UPDATE, caller.name)

    async def retry(self, caller: Caller, asset_id: str, request: SourceRequest) -> Asset:
        caller.require(Role.SUBMIT)
        asset = await self._owned(caller, asset_id)
        retry = Retry(actor=caller.name, intake=await self._intake(asset.id, request))
        return await self._command(caller, asset, names.RETRY_UPDATE, retry)

    async def _command(self, caller: Caller, asset: Asset, name: str, argument: object) -> Asset:
        return self._shown(caller, await self._runs.command(asset, name, argument))

    async def _owned(self, caller: Caller, asset_id: str) -> Asset:
        asset = await self.catalog.assets.get(asset_id)
        if asset.tenant != caller.tenant:
            raise RushesError(Code.NOT_FOUND)
        return asset

    def _shown(self, caller: Caller, asset: Asset) -> Asset:
        # A signed link can be passed on, so only reviewers get one for what nobody has approved.
        reviewing = asset.state in (State.IN_REVIEW, State.REJECTED) and caller.may(Role.REVIEW)
        preview = self.previews.urls(asset) if reviewing or asset.state == State.PUBLISHED else {}
        return asset.published_at(self._published_url).replace(preview=preview)

    async def _live(self, caller: Caller, asset: Asset) -> Asset:
        if asset.state in AT_REST or asset.state in (State.IN_REVIEW, State.SUSPENDED):
            return self._shown(caller, asset)
        pulse = await self._runs.pulse(asset)
        done = min(pulse.progress, 1)
        if asset.state == State.UPLOADING and asset.intake.size:
            source = Source(self.stores.private, asset.id, asset.intake.generation)
            done = await source.received() / asset.intake.size
        elapsed = (datetime.now(UTC) - asset.state_since).total_seconds()
        eta = round(elapsed * (1 - done) / done, 1) if done > 0.01 else None
        return self._shown(caller, asset).replace(progress=round(done, 4), notice=pulse.notice, eta_seconds=eta)


def _new_id() -> str:
    """Sorts by the time of creation, and cannot be guessed."""
    return f"{time.time_ns() // 10**6:011x}{secrets.token_hex(7)}"


def _title_from(url: str | None) -> str:
    name = unquote(PurePosixPath(urlsplit(url or "").path).name)
    return "".join(filter(str.isprintable, name))[:500]


async def _at_most(size: int, blocks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    async for block in blocks:
        if (size := size - len(block)) < 0:
            raise RushesError(Code.INVALID_REQUEST, "The upload is longer than the size that was given for it.")
        yield block
