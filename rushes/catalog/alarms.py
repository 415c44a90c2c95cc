"""When to wake an asset: for a retention rule or a second sweep, when its run has closed, or after a pause."""

import time

from sqlalchemy import delete, exists, or_, select, update

from rushes.catalog.database import Database
from rushes.catalog.pauses import EVERYONE
from rushes.catalog.schema import alarms, pauses

_AT_ONCE = 200
_PAUSED = exists().where(or_(pauses.c.tenant == alarms.c.tenant, pauses.c.tenant == EVERYONE))


class Alarms:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def set(self, asset_id: str, tenant: str, due_at: float, on_resume: bool = False) -> None:
        """An asset has one alarm."""
        terms = {"due_at": due_at, "on_resume": on_resume}
        query = self._db.insert(alarms).values(asset_id=asset_id, tenant=tenant, **terms)
        query = query.on_conflict_do_update(index_elements=["asset_id"], set_=terms)
        await self._db.execute(query)

    async def due(self) -> list[tuple[str, float]]:
        query = select(alarms.c.asset_id, alarms.c.due_at).order_by(alarms.c.due_at).limit(_AT_ONCE)
        query = query.where(alarms.c.due_at <= time.time(), ~(alarms.c.on_resume & _PAUSED))
        return [(row.asset_id, row.due_at) for row in await self._db.rows(query)]

    async def rung(self, asset_id: str, due_at: float) -> None:
        """One that was set anew meanwhile stays."""
        query = delete(alarms).filter_by(asset_id=asset_id, due_at=due_at)
        await self._db.execute(query)

    async def put_off(self, asset_id: str, due_at: float, seconds: float) -> None:
        query = update(alarms).filter_by(asset_id=asset_id, due_at=due_at).values(due_at=time.time() + seconds)
        await self._db.execute(query)
