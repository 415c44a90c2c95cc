"""Assets that must have a running workflow, handed out now and then to be checked."""

import time

from sqlalchemy import Connection, select, update

from rushes.catalog.database import Database
from rushes.catalog.schema import assets

FIRST_CHECK_SECONDS = 10.0  # a gateway can die between its insert and the start of the run
RECHECK_SECONDS = 3600.0
_AT_ONCE = 100


class Unsettled:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._running: set[str] = set()

    def note_running(self, asset_id: str) -> None:
        """Spares it the first check. If this process dies with the note, the check is made and does no harm."""
        self._running.add(asset_id)

    async def due(self) -> list[str]:
        running, self._running = self._running, set()
        await self.checked(sorted(running))
        query = select(assets.c.id).where(assets.c.check_at <= time.time()).order_by(assets.c.check_at).limit(_AT_ONCE)
        return list(await self._db.read(lambda connection: connection.scalars(query).all()))

    async def checked(self, ids: list[str], again_in: float | None = None) -> None:
        check_at = time.time() + (again_in or RECHECK_SECONDS)
        query = update(assets).where(assets.c.check_at.is_not(None)).values(check_at=check_at)

        def write(connection: Connection) -> None:
            for start in range(0, len(ids), _AT_ONCE):
                connection.execute(query.where(assets.c.id.in_(ids[start : start + _AT_ONCE])))

        if ids:
            await self._db.write(write)
