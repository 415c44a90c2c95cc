"""Assets that must have a running workflow in the same state, handed out now and then to be checked."""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, select, update

from rushes.catalog.database import Database
from rushes.catalog.schema import assets

FIRST_CHECK_SECONDS = 10.0  # after each write: whoever made it can have died before Temporal heard of it
RECHECK_SECONDS = 3600.0
AT_ONCE = 100


class Unsettled:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def due(self) -> dict[str, str]:
        """Their states, by id."""
        query = select(assets.c.id, assets.c.state).where(assets.c.check_at <= time.time())
        query = query.order_by(assets.c.check_at).limit(AT_ONCE)
        return {row.id: row.state for row in await self._db.rows(query)}

    async def checked(self, ids: Sequence[str], again_in: float = RECHECK_SECONDS) -> None:
        """One that has changed since it was due keeps the check that follows the change."""
        if ids:
            await self._check_in(again_in, assets.c.id.in_(ids), assets.c.check_at <= time.time())

    async def doubt(self, ids: Sequence[str]) -> None:
        for start in range(0, len(ids), AT_ONCE):
            await self._check_in(0, assets.c.id.in_(ids[start : start + AT_ONCE]), assets.c.check_at.is_not(None))

    async def doubt_all(self) -> None:
        await self._check_in(0, assets.c.check_at > time.time())

    async def _check_in(self, seconds: float, *which: ColumnElement[bool]) -> None:
        # Rows that are being saved are passed over: the save sets their check, and nothing waits or deadlocks.
        free = select(assets.c.id).where(*which).with_for_update(skip_locked=True)
        query = update(assets).where(assets.c.id.in_(free)).values(check_at=time.time() + seconds)
        await self._db.execute(query)
