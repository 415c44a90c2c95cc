"""Who is signed in to the console. A session's id is the hash of its cookie, which only the browser has."""

import time
from hashlib import sha256
from secrets import token_urlsafe

from sqlalchemy import Connection, bindparam, delete, select

from rushes.catalog.database import Database
from rushes.catalog.schema import claims, sessions
from rushes.model.caller import Caller
from rushes.model.errors import Code, RushesError

_LIVE = select(sessions.c.caller).where(sessions.c.id == bindparam("id"), sessions.c.expires_at > bindparam("now"))


class Sessions:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def begin(self, caller: Caller, seconds: float) -> str:
        """Returns the cookie."""
        cookie, now = token_urlsafe(32), time.time()
        row = {"id": hashed(cookie), "caller": caller.model_dump_json(), "expires_at": now + seconds}

        def write(connection: Connection) -> None:
            connection.execute(delete(sessions).where(sessions.c.expires_at < now))
            connection.execute(sessions.insert(), row)

        await self._db.write(write)
        return cookie

    async def caller(self, cookie: str) -> Caller:
        return await self.holder(hashed(cookie))

    async def holder(self, session: str) -> Caller:
        wanted = {"id": session, "now": time.time()}
        if not (record := await self._db.read(lambda connection: connection.scalar(_LIVE, wanted))):
            raise RushesError(Code.UNAUTHENTICATED, "Sign in again.")
        return Caller.model_validate_json(record).replace(session=session)

    async def end(self, cookie: str) -> None:
        def write(connection: Connection) -> None:
            connection.execute(delete(sessions).where(sessions.c.id == hashed(cookie)))
            connection.execute(delete(claims).where(claims.c.holder == hashed(cookie)))

        await self._db.write(write)


def hashed(secret: str) -> str:
    """A cookie or a token is 256 random bits, so a slow hash would add nothing."""
    return sha256(secret.encode(errors="replace")).hexdigest()
