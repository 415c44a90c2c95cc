"""The hashes of the sources that a tenant's reviewers have rejected."""

from sqlalchemy import delete, select

from rushes.catalog.database import Database
from rushes.catalog.schema import rejections
from rushes.model.asset import Flag


class Rejections:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, tenant: str, sha256: str, asset_id: str, reason_code: str) -> None:
        row = {"tenant": tenant, "sha256": sha256, "asset_id": asset_id, "reason_code": reason_code}
        await self._db.execute(self._db.insert(rejections).on_conflict_do_nothing(), row)

    async def remove(self, tenant: str, sha256: str, asset_id: str) -> None:
        query = delete(rejections).filter_by(tenant=tenant, sha256=sha256, asset_id=asset_id)
        await self._db.execute(query)

    async def flag(self, tenant: str, sha256: str, asset_id: str) -> Flag | None:
        """Names the newest other asset that was rejected with this source."""
        query = select(rejections).filter_by(tenant=tenant, sha256=sha256).where(rejections.c.asset_id != asset_id)
        if not (rows := await self._db.rows(query.order_by(rejections.c.asset_id.desc()).limit(1))):
            return None
        [row] = rows
        message = "The same file was rejected before."
        return Flag(kind="same_as_rejected", message=message, asset_id=row.asset_id, reason_code=row.reason_code)
