"""The activities that gather, publish and clear away a revision's files, on the io queue."""

from temporalio import activity

from activities.harness import report
from rushes.model.asset import Decision
from rushes.model.work import Made, Published
from rushes.settings import Settings
from rushes.storage import revisions
from rushes.storage.stores import Stores


class RevisionActivities:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings, self._stores = settings, stores

    @activity.defn
    async def assemble(self, asset_id: str, plan_id: str) -> Made:
        return await revisions.assemble(self._stores.private, asset_id, plan_id)

    @activity.defn
    async def publish(self, asset_id: str, revision: str) -> Published:
        keys = await revisions.publish(self._stores, asset_id, revision, report)
        return Published(base_url=self._settings.published_url(), keys=keys)

    @activity.defn
    async def quarantine(self, asset_id: str, decision: Decision) -> None:
        await revisions.quarantine(self._stores.private, asset_id, decision)

    @activity.defn
    async def sweep(self, asset_id: str, live_revision: str | None) -> None:
        if not live_revision:  # a publish may have been given up halfway
            await self._stores.public.clear(asset_id)
        await revisions.sweep(self._stores.private, asset_id, live_revision)
