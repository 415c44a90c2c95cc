"""The workflow's way to the catalog. These run as local activities on the control queue."""

import time
from datetime import datetime

from temporalio import activity

from rushes.catalog.catalog import Catalog
from rushes.model.asset import Flag
from rushes.model.job import Save


class RecordActivities:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    @activity.defn
    async def load_asset(self, asset_id: str, run_id: str) -> Save | None:
        """None if the run was reset before it began, which it cannot tell by itself."""
        return await self._catalog.assets.load(asset_id) if activity.info().workflow_run_id == run_id else None

    @activity.defn
    async def save_asset(self, save: Save) -> bool:
        return await self._catalog.assets.save(save)

    @activity.defn
    async def note_rejection(self, asset_id: str, tenant: str, sha256: str, reason_code: str) -> None:
        await self._catalog.rejections.add(tenant, sha256, asset_id, reason_code)

    @activity.defn
    async def forget_rejection(self, asset_id: str, tenant: str, sha256: str) -> None:
        await self._catalog.rejections.remove(tenant, sha256, asset_id)

    @activity.defn
    async def find_rejection(self, asset_id: str, tenant: str, sha256: str) -> Flag | None:
        return await self._catalog.rejections.flag(tenant, sha256, asset_id)

    @activity.defn
    async def is_paused(self, asset_id: str, tenant: str) -> bool:
        """If so, the asset is woken when the pause ends."""
        if paused := (await self._catalog.pauses.of(tenant)).paused:
            await self._catalog.alarms.set(asset_id, tenant, time.time(), on_resume=True)
        return paused

    @activity.defn
    async def set_alarm(self, asset_id: str, tenant: str, due: datetime) -> None:
        await self._catalog.alarms.set(asset_id, tenant, due.timestamp())
