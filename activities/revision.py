"""The activities that gather, set aside and clear away a revision's files, on the io queue."""

from temporalio import activity

from rushes.model.asset import Decision
from rushes.model.job import Poster
from rushes.model.work import Made, Sweep
from rushes.storage import layout, leftovers, offers, revisions
from rushes.storage.stores import Stores


class RevisionActivities:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    @activity.defn
    async def take_offers(self, asset_id: str, names: tuple[str, ...]) -> None:
        await offers.take(self._stores.of(asset_id).private, asset_id, names)

    @activity.defn
    async def assemble(self, asset_id: str, plan_id: str, poster: Poster | None) -> Made:
        return await revisions.assemble(self._stores.of(asset_id).private, asset_id, plan_id, poster)

    @activity.defn
    async def source_of(self, asset_id: str, revision: str) -> str:
        return (await revisions.load(self._stores.of(asset_id).private, asset_id, revision)).source_sha256

    @activity.defn
    async def quarantine(self, asset_id: str, decision: Decision) -> None:
        await revisions.quarantine(self._stores.of(asset_id).private, asset_id, decision)

    @activity.defn
    async def restore(self, asset_id: str, revision: str) -> None:
        await revisions.restore(self._stores.of(asset_id).private, asset_id, revision)

    @activity.defn
    async def sweep(self, asset_id: str, sweep: Sweep) -> int:
        stores = self._stores.of(asset_id)
        if not sweep.source:
            await stores.private.clear(layout.sources(asset_id))
        await revisions.clear_quarantine(stores.private, asset_id, sweep.quarantined)
        await leftovers.discard_unfinished(stores.private, asset_id, sweep.intake)
        attached = await offers.sweep(stores.private, asset_id, sweep.attachments)
        return attached + await revisions.sweep(stores.private, asset_id, sweep.keep)

    @activity.defn
    async def erase(self, asset_id: str, generations: int) -> None:
        await leftovers.erase(self._stores.of(asset_id), asset_id, generations)
