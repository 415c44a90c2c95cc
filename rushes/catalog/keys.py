"""API keys, and the secrets that gateway replicas share."""

from hashlib import sha256
from secrets import token_urlsafe

from sqlalchemy import Connection, select

from rushes.catalog.database import Database
from rushes.catalog.schema import keys, secrets
from rushes.model.caller import Caller
from rushes.model.errors import Code, RushesError


class Keys:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def create(self, caller: Caller) -> str:
        token = f"rk_{token_urlsafe(32)}"
        row = {"sha256": _hashed(token), "caller": caller.model_dump_json()}
        await self._db.write(lambda connection: connection.execute(keys.insert(), row))
        return token

    async def caller(self, token: str) -> Caller:
        query = select(keys.c.caller).where(keys.c.sha256 == _hashed(token))
        if not (record := await self._db.read(lambda connection: connection.scalar(query))):
            raise RushesError(Code.UNAUTHENTICATED)
        return Caller.model_validate_json(record)

    async def secret(self, name: str) -> str:
        """Made on first use."""

        def settle(connection: Connection) -> str:
            row = {"name": name, "value": token_urlsafe(32)}
            connection.execute(self._db.insert(secrets).on_conflict_do_nothing(), row)
            return str(connection.scalar(select(secrets.c.value).where(secrets.c.name == name)))

        return await self._db.write(settle)


def _hashed(token: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return sha256(token.encode()).hexdigest()
