"""The connection, and bringing the schema up to date."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError

from rushes.catalog import schema
from rushes.model.errors import Code, RushesError

T = TypeVar("T")
_MIGRATION_LOCK = 0x52555348
# Left to the kernel, a server that vanishes holds a thread for a quarter of an hour, or for two hours.
_POSTGRES_TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "10", "keepalives_interval": "5"}
_POSTGRES_TIMEOUTS |= {"tcp_user_timeout": "20000"}
IDLE_TRANSACTION_MS = 10_000


class Database:
    def __init__(self, url: str) -> None:
        parsed = make_url(url)
        self.sqlite = parsed.get_backend_name() == "sqlite"
        # SQLite has one writer at a time. Queued on one thread, the others neither poll nor take readers' threads.
        self._writer = ThreadPoolExecutor(1) if self.sqlite else None
        if self.sqlite:
            Path(parsed.database or "").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.engine = create_engine(parsed, connect_args={"timeout": 30, "isolation_level": None})
            event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            parsed = parsed.set(drivername="postgresql+psycopg", query={**_POSTGRES_TIMEOUTS, **parsed.query})
            self.engine = create_engine(parsed, pool_pre_ping=True)
            event.listen(self.engine, "connect", _prepare_postgres)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.to_thread(self._transaction, work, False)

    async def write(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._writer, self._transaction, work, True)

    def _transaction(self, work: Callable[[Connection], T], writing: bool) -> T:
        try:
            with self.engine.begin() as connection:
                if writing and self.sqlite:
                    # A reader that turns writer fails at once if another wrote meanwhile. This one waits.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                return work(connection)
        except (OperationalError, InterfaceError, InternalError) as error:
            raise RushesError(Code.UNAVAILABLE, "The catalog does not answer.") from error

    def insert(self, table: Table) -> Any:
        """An INSERT that knows ON CONFLICT."""
        if self.sqlite:
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    async def migrate(self) -> None:
        await self.write(self._migrate)

    def _migrate(self, connection: Connection) -> None:
        if not self.sqlite:  # replicas start together
            connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        # Alembic is slow to import, so a new or current catalog does without it.
        if not inspect(connection).has_table("alembic_version"):
            schema.metadata.create_all(connection)
            connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"))
            connection.execute(text("INSERT INTO alembic_version VALUES (:v)"), {"v": schema.VERSION})
        elif connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one() < schema.VERSION:
            upgrade(connection)


def upgrade(connection: Connection, version: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "rushes.catalog:migrations")
    command.upgrade(config, version)


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _prepare_postgres(connection: Any, _: Any) -> None:
    # A process that freezes or is cut off in a transaction would keep its tenant's rows locked.
    connection.execute(f"SET idle_in_transaction_session_timeout = {IDLE_TRANSACTION_MS}")
    connection.commit()
