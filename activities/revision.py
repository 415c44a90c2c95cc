"""The activities that gather, publish and clear away a revision's files, on the io queue."""

from temporalio import activity

from activities.harness import report
from rushes.model.asset import Decision
from rushes.model.job import Poster
from rushes.model.work import Made, Published, Sweep
from rushes.settings import Settings
from rushes.storage import layout, leftovers, revisions
from rushes.storage.stores import Stores


class RevisionActivities:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings, self._stores = settings, stores

    @activity.defn
    async def assemble(self, asset_id: str, plan_id: str, poster: Poster | None) -> Made:
        return await revisions.assemble(self._stores.of(asset_id).private, asset_id, plan_id, poster)

    @activity.defn
    async def publish(self, asset_id: str, revision: str) -> Published:
        keys = await revisions.publish(self._stores.of(asset_id), asset_id, revision, report)
        return Published(base_url=self._stores.published_url(asset_id, self._settings.gateway_url()), keys=keys)

    @activity.defn
    async def quarantine(self, asset_id: str, decision: Decision) -> None:
        await revisions.quarantine(self._stores.of(asset_id).private, asset_id, decision)

    @activity.defn
    async def restore(self, asset_id: str, revision: str) -> None:
        await revisions.restore(self._stores.of(asset_id).private, asset_id, revision)

    @activity.defn
    async def take_down(self, asset_id: str, abandoned: str | None, live: str | None) -> None:
        await revisions.unpublish(self._stores.of(asset_id), asset_id, abandoned, live)

    @activity.defn
    async def sweep(self, asset_id: str, sweep: Sweep) -> int:
        stores = self._stores.of(asset_id)
        if not sweep.source:
            await stores.private.clear(layout.sources(asset_id))
        await revisions.clear_quarantine(stores.private, asset_id, sweep.quarantined)
        await leftovers.discard_unfinished(stores.private, asset_id, sweep.intake)
        return await revisions.sweep(stores.private, asset_id, sweep.keep)

    @activity.defn
    async def erase(self, asset_id: str, generations: int) -> None:
        await leftovers.erase(self._stores.of(asset_id), asset_id, generations)
