"""Filling a source: through the gateway, or straight to S3."""

import time
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property

from cachetools import LRUCache

from rushes.gateway.views import Views
from rushes.model import limits, names
from rushes.model.asset import Asset
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.replies import DirectUpload, Offset, Ticket
from rushes.model.requests import DirectRequest, TicketRequest
from rushes.model.state import State
from rushes.storage.ahead import keep_tail
from rushes.storage.leftovers import direct_upload, discard_upload
from rushes.storage.source import Digest
lazy from rushes.storage.direct import Direct

_REMEMBERED = 10_000
_ANNOUNCE_AFTER, _ANNOUNCE_EVERY = 1.5, 600  # seconds


class Uploads(Views):
    @cached_property
    def _ends(self) -> LRUCache[str, tuple[int, Digest | None]]:
        """Where the last request left each source. It spares the next a listing, and the ingest a second reading."""
        return LRUCache(_REMEMBERED)

    @cached_property
    def _announced_at(self) -> LRUCache[str, float]:
        return LRUCache(_REMEMBERED)

    async def ticket(self, caller: Caller, asset_id: str, request: TicketRequest) -> Ticket:
        caller.require(Role.SUBMIT)
        asset, _ = await self._open_upload(caller, asset_id)
        expiry = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=request.seconds)
        url = f"{self.url}/v1/assets/{asset.id}/source"
        return Ticket(token=self.access.ticket(caller, asset, expiry), upload_url=url, expires_at=expiry)

    async def upload_offset(self, caller: Caller, asset_id: str) -> Offset:
        asset, size = await self._upload(caller, asset_id)
        if asset.intake.uploaded or asset.source:
            return Offset(offset=size, size=size)
        return await self._reached(asset, await self._source(asset).received(), size)

    async def upload(self, caller: Caller, asset_id: str, offset: int, blocks: AsyncIterable[bytes]) -> Offset:
        """Append to the upload."""
        asset, size = await self._open_upload(caller, asset_id)
        source = self._source(asset)
        end, digest = self._ends.pop(source.folder, (None, None))
        if offset != end:
            if offset != (received := await source.received()):
                raise RushesError(Code.WRONG_OFFSET, f"The upload is at byte {received}, not {offset}.")
            digest = None if offset else Digest(md5=bool(asset.intake.md5))
        try:
            end = await source.append(offset, self._announced(asset, _at_most(size - offset, blocks)), digest)
        finally:
            # A cancel, a delete or the expiry may have swept the store while the bytes came in.
            now = await self.catalog.assets.get(asset.id)
            if gone := now.deleted or _given_up(now) or now.intake.generation != asset.intake.generation:
                await discard_upload(source.store, asset.id, asset.intake.generation)
        if gone:
            raise _gone(now)
        if end < size:
            await self._announce(asset)
            self._ends[source.folder] = (end, digest)
        elif digest:
            await source.seal(digest)
        return await self._reached(asset, end, size)

    async def upload_tail(self, caller: Caller, asset_id: str, blocks: AsyncIterable[bytes]) -> None:
        """The file's last bytes, ahead of the rest. With an MP4's index, encoding can start during the upload."""
        asset, size = await self._open_upload(caller, asset_id)
        data = b"".join([block async for block in _at_most(min(size, limits.TAIL_BYTES), blocks)])
        await keep_tail(self._source(asset), size, data)

    async def _announced(self, asset: Asset, blocks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """An upload that is over in a moment is best encoded whole."""
        due: float | None = time.monotonic() + _ANNOUNCE_AFTER
        async for block in blocks:
            yield block
            if due and time.monotonic() > due:
                due = None
                await self._announce(asset)

    async def _announce(self, asset: Asset) -> None:
        """Tell the workflow that bytes are arriving, but not for each request of many."""
        folder, now = self._source(asset).folder, time.monotonic()
        if now - self._announced_at.get(folder, -_ANNOUNCE_EVERY) >= _ANNOUNCE_EVERY:
            self._announced_at[folder] = now
            with suppress(RushesError):  # the upload goes on without it
                await self.runs.signal(asset, names.ARRIVING_SIGNAL)

    async def direct_upload(self, caller: Caller, asset_id: str, request: DirectRequest) -> DirectUpload:
        asset, size = await self._open_upload(caller, asset_id)
        return await self._direct(asset).offer(size, request.multipart)

    async def complete_upload(self, caller: Caller, asset_id: str) -> Offset:
        asset, size = await self._upload(caller, asset_id)
        if asset.intake.uploaded or asset.source:
            return Offset(offset=size, size=size)
        if not await self._direct(asset).complete(size):
            raise RushesError(Code.WRONG_STATE, "The store does not have the whole file. Ask for the missing parts.")
        return await self._reached(asset, size, size)

    async def abandon_upload(self, caller: Caller, asset_id: str) -> None:
        asset, _ = await self._open_upload(caller, asset_id)
        await self.runs.command(asset, names.CANCEL_UPDATE, caller.actor)

    async def _reached(self, asset: Asset, offset: int, size: int) -> Offset:
        if offset == size:  # on a HEAD too: a gateway may have died after the last byte
            await self.runs.signal(asset, names.UPLOADED_SIGNAL, asset.intake.generation)
            return Offset(offset=size, size=size)
        seconds = (await self.catalog.assets.job(asset.id)).policy.upload_seconds
        return Offset(offset=offset, size=size, expires_at=asset.state_since + timedelta(seconds=seconds))

    def _direct(self, asset: Asset) -> Direct:
        if not (direct := direct_upload(self._source(asset).store, asset.id, asset.intake.generation)):
            raise RushesError(Code.WRONG_STATE, "The asset's store is not S3. Upload through the gateway.")
        return direct

    async def _upload(self, caller: Caller, asset_id: str) -> tuple[Asset, int]:
        if not caller.ticket_for:
            caller.require(Role.SUBMIT)
        elif caller.ticket_for[0] != asset_id:
            raise RushesError(Code.FORBIDDEN, "The ticket is for another asset.")
        asset = await self.owned(caller, asset_id)
        if caller.ticket_for and caller.ticket_for[1] != asset.intake.generation:
            raise RushesError(Code.FORBIDDEN, "The ticket is for an earlier upload of this asset.")
        if asset.intake.size is None:
            raise RushesError(Code.WRONG_STATE, "The asset comes from a URL, and takes no upload.")
        if _given_up(asset):
            raise _gone(asset)
        return asset, asset.intake.size

    async def _open_upload(self, caller: Caller, asset_id: str) -> tuple[Asset, int]:
        asset, size = await self._upload(caller, asset_id)
        if asset.state != State.UPLOADING or asset.intake.uploaded:
            raise RushesError(Code.WRONG_STATE, f"The asset is {asset.state}, and takes no more bytes.")
        return asset, size


def _given_up(asset: Asset) -> bool:
    return not (asset.source or asset.intake.uploaded or asset.state in (State.UPLOADING, State.INGESTING))


def _gone(asset: Asset) -> RushesError:
    return RushesError(Code.UPLOAD_EXPIRED, f"The upload has ended unfinished: the asset is {asset.state}.")


async def _at_most(size: int, blocks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    async for block in blocks:
        if (size := size - len(block)) < 0:
            raise RushesError(Code.INVALID_REQUEST, "The upload is longer than the size that was given for it.")
        yield block
