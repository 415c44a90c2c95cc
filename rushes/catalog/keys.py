"""API keys, and the secrets that gateway replicas share."""

from datetime import UTC, datetime
from secrets import token_hex, token_urlsafe
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from rushes.catalog.database import Database
from rushes.catalog.schema import keys, secrets
from rushes.catalog.sessions import Sessions, hashed
from rushes.model.caller import Caller, Key
from rushes.model.errors import Code, RushesError

_BY_HASH, _BY_ID = (select(keys.c.record).where(by == bindparam("value")) for by in (keys.c.sha256, keys.c.id))


class Keys:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.sessions = Sessions(database)

    async def issue(self, caller: Caller) -> Key:
        settled = caller.model_dump(include={"name", "tenant", "roles", "rate_limit"})
        key, token = Key(id=token_hex(8), created_at=datetime.now(UTC), **settled), f"rk_{token_urlsafe(32)}"
        row = {"id": key.id, "sha256": hashed(token), "tenant": key.tenant, "record": key.model_dump_json()}
        await self._db.execute(keys.insert(), row)
        return key.replace(token=token)

    async def create(self, caller: Caller) -> str:
        return str((await self.issue(caller)).token)

    async def caller(self, token: str) -> Caller:
        return await self._caller(_BY_HASH, hashed(token))

    async def holder(self, key_id: str) -> Caller:
        return await self._caller(_BY_ID, key_id)

    async def _caller(self, query: Any, value: str) -> Caller:
        row = await self._db.look_up(query, {"value": value})
        if not row or (key := Key.model_validate_json(row.record)).revoked_at:
            raise RushesError(Code.UNAUTHENTICATED)
        return Caller(name=key.name, tenant=key.tenant, roles=key.roles, rate_limit=key.rate_limit, key_id=key.id)

    async def of(self, tenant: str | None) -> list[Key]:
        """A tenant's keys, or everyone's."""
        query = select(keys.c.record).where(keys.c.tenant == tenant) if tenant else select(keys.c.record)
        records = await self._db.read(lambda connection: connection.scalars(query).all())
        return sorted(map(Key.model_validate_json, records), key=lambda key: key.created_at)

    async def revoke(self, key_id: str, tenant: str | None) -> Key:
        if not (key := next((key for key in await self.of(tenant) if key.id == key_id), None)):
            raise RushesError(Code.NOT_FOUND, "There is no such key.")
        key = key.replace(revoked_at=key.revoked_at or datetime.now(UTC))
        query = update(keys).where(keys.c.id == key_id).values(record=key.model_dump_json())
        await self._db.execute(query)
        return key

    async def secret(self, name: str) -> str:
        """Made on first use."""

        def settle(connection: Connection) -> str:
            row = {"name": name, "value": token_urlsafe(32)}
            connection.execute(self._db.insert(secrets).on_conflict_do_nothing(), row)
            return str(connection.scalar(select(secrets.c.value).where(secrets.c.name == name)))

        return await self._db.write(settle)
