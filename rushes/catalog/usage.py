"""What each tenant stores."""

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from rushes.catalog.database import Database
from rushes.catalog.schema import extras, usage
from rushes.model.errors import Code, RushesError

_ADD = (
    update(usage)
    .where(usage.c.tenant == bindparam("of"))
    .values(stored_bytes=usage.c.stored_bytes + bindparam("size"), media_seconds=usage.c.media_seconds + bindparam("s"))
    .returning(usage.c.stored_bytes)
)


def add(database: Database, connection: Connection, tenant: str, size: int, seconds: float) -> int:
    """Returns the bytes stored now. The row stays locked, so racing creates cannot pass a quota together."""
    while (stored := connection.scalar(_ADD, {"of": tenant, "size": size, "s": seconds})) is None:
        first = {"tenant": tenant, "stored_bytes": 0, "media_seconds": 0}
        connection.execute(database.insert(usage).on_conflict_do_nothing(), first)
    return int(stored)


def set_extras(database: Database, connection: Connection, tenant: str, owner: str, size: int) -> None:
    add(database, connection, tenant, size, 0)  # first, so that the tenant's row makes writers take turns
    if old := connection.scalar(delete(extras).filter_by(owner=owner).returning(extras.c.stored_bytes)):
        add(database, connection, tenant, -old, 0)
    if size:
        connection.execute(insert(extras).values(owner=owner, stored_bytes=size))


async def count_extras(database: Database, tenant: str, owner: str, size: int) -> None:
    """Most runs store nothing, and so write nothing here."""
    query = select(extras.c.stored_bytes).filter_by(owner=owner)
    if size != (await database.read(lambda connection: connection.scalar(query)) or 0):
        await database.write(lambda connection: set_extras(database, connection, tenant, owner, size))


async def read(database: Database, tenant: str) -> tuple[int, float]:
    query = select(usage.c.stored_bytes, usage.c.media_seconds).where(usage.c.tenant == tenant)
    row = await database.read(lambda connection: connection.execute(query).first())
    return (row.stored_bytes, round(row.media_seconds, 3)) if row else (0, 0)


def over_quota(room: int) -> RushesError:
    return RushesError(Code.QUOTA_EXCEEDED, f"The storage quota leaves {max(room, 0):,} bytes, which is not enough.")
