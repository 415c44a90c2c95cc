"""Pauses of publishing: a tenant's own, and the operator's."""

from sqlalchemy import delete, select

from rushes.catalog.database import Database
from rushes.catalog.schema import pauses
from rushes.model.asset import Act
from rushes.model.replies import Publishing

EVERYONE = "*"  # no tenant can have this name


class Pauses:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def begin(self, tenant: str, act: Act) -> None:
        query = self._db.insert(pauses).values(tenant=tenant, record=act.model_dump_json()).on_conflict_do_nothing()
        await self._db.execute(query)

    async def end(self, tenant: str) -> None:
        await self._db.execute(delete(pauses).filter_by(tenant=tenant))

    async def of(self, tenant: str) -> Publishing:
        query = select(pauses).where(pauses.c.tenant.in_([tenant, EVERYONE]))
        rows = await self._db.rows(query)
        found = {row.tenant: Act.model_validate_json(row.record) for row in rows}
        return Publishing(paused=bool(found), operator=found.pop(EVERYONE, None), tenant=found.get(tenant))
