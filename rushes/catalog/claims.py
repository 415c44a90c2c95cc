"""Who is reviewing what. A claim belongs to a session, so even people who share a key do not meet."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, delete, select

from rushes.catalog.database import Database
from rushes.catalog.schema import claims
from rushes.model.caller import Caller, Claim
from rushes.model.errors import Code, RushesError


class Claims:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def take(self, asset_id: str, caller: Caller, seconds: float) -> Claim:
        """Take or renew it. Returns the claim that stands, which is another's if they came first."""
        now = time.time()
        terms = {"holder": _holder(caller), "actor": caller.actor, "expires_at": now + seconds}
        free = (claims.c.holder == _holder(caller)) | (claims.c.expires_at <= now)
        upsert = self._db.insert(claims).values(asset_id=asset_id, **terms)
        upsert = upsert.on_conflict_do_update(index_elements=[claims.c.asset_id], set_=terms, where=free)

        def write(connection: Connection) -> Claim:
            connection.execute(upsert)
            return _shown(connection.execute(select(claims).where(claims.c.asset_id == asset_id)).one(), caller)

        return await self._db.write(write)

    async def release(self, asset_id: str, caller: Caller) -> None:
        query = delete(claims).where(claims.c.asset_id == asset_id, claims.c.holder == _holder(caller))
        await self._db.execute(query)

    async def on(self, asset_ids: Sequence[str], caller: Caller) -> dict[str, Claim]:
        query = select(claims).where(claims.c.asset_id.in_(asset_ids), claims.c.expires_at > time.time())
        rows = await self._db.rows(query)
        return {row.asset_id: _shown(row, caller) for row in rows}

    async def check(self, asset_id: str, caller: Caller) -> None:
        """Refuse a decision on what another is reviewing. People can watch in the console and decide by the API."""
        claim = (await self.on([asset_id], caller)).get(asset_id)
        if claim and not claim.mine and (caller.session or claim.actor != caller.actor):
            message = f"{claim.actor} is reviewing it. The claim lasts until {claim.expires_at:%H:%M:%S} UTC."
            raise RushesError(Code.WRONG_STATE, message)


def _holder(caller: Caller) -> str:
    return caller.session or caller.key_id


def _shown(row: Any, caller: Caller) -> Claim:
    expiry = datetime.fromtimestamp(row.expires_at, UTC)
    return Claim(actor=row.actor, mine=row.holder == _holder(caller), expires_at=expiry)
