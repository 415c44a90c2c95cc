"""Worker counts that an operator has set in place of the scaling rule."""

from datetime import UTC, datetime

from sqlalchemy import delete, select

from rushes.catalog.database import Database
from rushes.catalog.schema import overrides
from rushes.model.fleet import Override


class Overrides:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def set(self, queue: str, override: Override) -> None:
        record = {"record": override.model_dump_json()}
        query = self._db.insert(overrides).values(queue=queue, **record).on_conflict_do_update(["queue"], set_=record)
        await self._db.execute(query)

    async def clear(self, queue: str) -> None:
        await self._db.execute(delete(overrides).filter_by(queue=queue))

    async def in_force(self) -> dict[str, Override]:
        rows = await self._db.rows(select(overrides))
        found = {row.queue: Override.model_validate_json(row.record) for row in rows}
        return {queue: override for queue, override in found.items() if override.holds(datetime.now(UTC))}
