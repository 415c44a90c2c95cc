"""Acting on an asset. Its workflow decides whether its state allows that."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from rushes.catalog import usage
from rushes.gateway.attachments import Attachments
from rushes.gateway.creation import Creation
from rushes.model import names
from rushes.model.asset import Asset, Decision, Event
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.job import Amend, Retry, Revise
from rushes.model.requests import Changes, Reencode, SourceRequest, Subtitles, Verdict
from rushes.storage import layout, offers


class Commands(Creation):
    async def decide(self, caller: Caller, asset_id: str, approved: bool, verdict: Verdict) -> Asset:
        decision = Decision(approved=approved, actor=caller.actor, **dict(verdict))
        asset = await self._as(Role.REVIEW, caller, asset_id)
        await self.catalog.claims.check(asset.id, caller)
        return await self._send(caller, asset, names.DECIDE_UPDATE, decision)

    async def cancel(self, caller: Caller, asset_id: str) -> Asset:
        asset = await self._as(Role.SUBMIT, caller, asset_id)
        return await self._send(caller, asset, names.CANCEL_UPDATE, caller.actor)

    async def stop(self, caller: Caller, asset_id: str) -> Asset:
        asset = await self._as(Role.SUBMIT, caller, asset_id)
        return await self._send(caller, asset, names.STOP_UPDATE, caller.actor)

    async def retry(self, caller: Caller, asset_id: str, request: SourceRequest) -> Asset:
        asset = await self._as(Role.SUBMIT, caller, asset_id)
        intake = await self._intake(caller, asset.id, request, asset.stored_bytes, asset.intake.recording)
        async with _if_refused(lambda: self.stores.of(asset.id).private.delete(filter(None, [intake.link]))):
            return await self._send(caller, asset, names.RETRY_UPDATE, Retry(actor=caller.actor, intake=intake))

    async def withdraw(self, caller: Caller, asset_id: str) -> Asset:
        asset = await self._as(Role.REVIEW, caller, asset_id)
        return await self._send(caller, asset, names.WITHDRAW_UPDATE, caller.actor)

    async def delete(self, caller: Caller, asset_id: str) -> None:
        caller.require(Role.ADMIN)
        asset = await self.owned(caller, asset_id, even_deleted=True)  # a repeat waits for the erasure too
        await self.runs.command(asset, names.DELETE_UPDATE, caller.actor)

    async def update(self, caller: Caller, asset_id: str, changes: Changes) -> Asset:
        asset = await self._as(Role.SUBMIT, caller, asset_id)
        self._check_priorities(caller, changes.priority)
        if changes.title is not None or changes.priority:
            amend = Amend(actor=caller.actor, title=changes.title, priority=changes.priority)
            await self.runs.command(asset, names.AMEND_UPDATE, amend)
        if changes.priority:
            await self.runs.reprioritize(asset.id, changes.priority)
        if changes.external_id is not None or changes.metadata is not None:
            event = Event(at=datetime.now(UTC), kind="metadata", actor=caller.actor)
            await self.catalog.assets.relabel(asset.id, changes.external_id, changes.metadata, event)
        return await self.get(caller, asset.id)

    async def reencode(self, caller: Caller, asset_id: str, request: Reencode) -> Asset:
        asset, files = await self._as(Role.SUBMIT, caller, asset_id), Attachments()
        revise = Revise(actor=caller.actor, profile=self._profile(caller, request.profile, files))
        return await self._revise(caller, asset, revise, files)

    async def replace_caption(self, caller: Caller, asset_id: str, subtitles: Subtitles) -> Asset:
        asset, files = await self._as(Role.SUBMIT, caller, asset_id), Attachments()
        return await self._revise(caller, asset, Revise(actor=caller.actor, caption=files.caption(subtitles)), files)

    async def replace_poster(self, caller: Caller, asset_id: str, picture: bytes) -> Asset:
        asset, files = await self._as(Role.SUBMIT, caller, asset_id), Attachments()
        return await self._revise(caller, asset, Revise(actor=caller.actor, poster=files.poster(picture)), files)

    async def _revise(self, caller: Caller, asset: Asset, revise: Revise, files: Attachments) -> Asset:
        if not files.size:
            return await self._send(caller, asset, names.REVISE_UPDATE, revise)
        if (room := await self._room(caller)) is not None and room < files.size:
            raise usage.over_quota(room)
        store, offer = self.stores.of(asset.id).private, offers.new_name()
        await files.keep(store, layout.offer(asset.id, offer))
        async with _if_refused(lambda: store.clear(layout.offer(asset.id, offer))):
            return await self._send(caller, asset, names.REVISE_UPDATE, revise.replace(offer=offer, size=files.size))

    async def _as(self, role: Role, caller: Caller, asset_id: str) -> Asset:
        caller.require(role)
        return await self.owned(caller, asset_id)

    async def _send(self, caller: Caller, asset: Asset, name: str, argument: object) -> Asset:
        after = await self.runs.command(asset, name, argument)
        return self.shown(caller, after.replace(external_id=asset.external_id, metadata=asset.metadata))


@asynccontextmanager
async def _if_refused(undo: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Take back what was stored for a command."""
    try:
        yield
    except RushesError as error:
        if error.code != Code.UNAVAILABLE:  # or else it may yet take effect
            await undo()
        raise
