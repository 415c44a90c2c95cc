from collections.abc import AsyncIterator

from temporalio import activity

from activities.harness import report
from rushes.model.asset import Intake, Verified
from rushes.model.errors import Code, RushesError
from rushes.settings import Settings
from rushes.storage import layout
from rushes.storage.leftovers import direct_upload, discard_upload
from rushes.storage.source import Digest, Source
from rushes.storage.stores import Stores
lazy from rushes.storage.fetch import fetch
lazy from rushes.storage.guard import Guard


class IngestActivities:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings, self._stores = settings, stores

    @activity.defn
    async def ingest(self, asset_id: str, intake: Intake, on_hold: bool) -> Verified:
        source = Source(self._stores.of(asset_id).private, asset_id, intake.generation)
        seal = await source.sealed()
        if not seal or (intake.md5 and not seal.md5):
            fetching = intake.fetched and not seal
            digest = await (self._fetch(source, intake) if fetching else self._hash(source, asset_id, intake, on_hold))
            seal = await source.seal(digest)
        if not intake.link and (direct := direct_upload(source.store, asset_id, intake.generation)):
            await direct.discard()
        return source.verify(seal, intake)

    async def _fetch(self, source: Source, intake: Intake) -> Digest:
        # aiohttp is slow to import, and an upload does without it.
        assert intake.link
        return await fetch(source, intake.link, intake, Guard.of(self._settings), report)

    async def _hash(self, source: Source, asset_id: str, intake: Intake, on_hold: bool) -> Digest:
        """For an upload that no gateway hashed on its way in."""
        store, received = source.store, await source.received()
        size = received if intake.size is None else intake.size
        direct = direct_upload(store, asset_id, intake.generation)
        if received < size and not (direct and await direct.complete(size)):
            if not on_hold:
                await discard_upload(store, asset_id, intake.generation)
            raise RushesError(Code.UPLOAD_EXPIRED, f"The upload stopped at {received:,} of {size:,} bytes.")
        digest = await source.digest(bool(intake.md5), lambda done: report(done / size))

        async def landed() -> AsyncIterator[bytes]:
            async for block in store.read(layout.incoming(asset_id, intake.generation), digest.size, size):
                report(digest.size / size)
                yield block

        if digest.size < size:
            await source.append(digest.size, landed(), digest)
        return digest
