from temporalio import activity

from activities.harness import report
from rushes.model.asset import Intake, Verified
from rushes.model.errors import Code, RushesError
from rushes.settings import Settings
from rushes.storage.source import Digest, Source
from rushes.storage.stores import Stores


class IngestActivities:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings, self._store = settings, stores.private

    @activity.defn
    async def ingest(self, asset_id: str, intake: Intake) -> Verified:
        source = Source(self._store, asset_id, intake.generation)
        seal = await source.sealed()
        if seal and (seal.md5 or not intake.md5):
            return source.verify(seal, intake)
        digest = await (self._fetch(source, intake) if intake.link and not seal else self._hash(source, intake))
        return source.verify(await source.seal(digest), intake)

    async def _fetch(self, source: Source, intake: Intake) -> Digest:
        # aiohttp is slow to import, and an upload does without it.
        from rushes.storage.fetch import fetch
        from rushes.storage.guard import Guard

        assert intake.link
        return await fetch(source, intake.link, intake, Guard.of(self._settings), report)

    async def _hash(self, source: Source, intake: Intake) -> Digest:
        """An upload that came in one request was hashed on its way in. This is for one that came in several."""
        size = await source.received()
        if intake.size is not None and size < intake.size:
            raise RushesError(Code.UPLOAD_EXPIRED, f"The upload stopped at {size:,} of {intake.size:,} bytes.")
        return await source.digest(bool(intake.md5), lambda done: report(done / size))
