"""The workflow's way to the catalog. These run as local activities on the control queue."""

from temporalio import activity

from rushes.catalog.catalog import Catalog
from rushes.model.job import Save


class RecordActivities:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    @activity.defn
    async def load_asset(self, asset_id: str) -> Save:
        self._catalog.unsettled.note_running(asset_id)
        return await self._catalog.assets.load(asset_id)

    @activity.defn
    async def save_asset(self, save: Save) -> None:
        await self._catalog.assets.save(save)
