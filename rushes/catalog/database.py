"""The connection, and bringing the schema up to date."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Executable, Row, Table, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, InternalError, OperationalError
lazy from alembic import command
lazy from alembic.config import Config
lazy from sqlalchemy.dialects import postgresql, sqlite

from rushes.catalog import schema
from rushes.model.errors import Code, RushesError

_MIGRATION_LOCK = 0x52555348
# Left to the kernel, a server that vanishes holds a thread for a quarter of an hour, or for two hours.
_POSTGRES_TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "10", "keepalives_interval": "5"}
_POSTGRES_TIMEOUTS |= {"tcp_user_timeout": "20000"}
IDLE_TRANSACTION_MS = 10_000
_SQLITE_WAIT_SECONDS = 30


class Database:
    def __init__(self, url: str) -> None:
        parsed = _parsed(url)
        self.sqlite = parsed.get_backend_name() == "sqlite"
        # SQLite has one writer at a time. Queued on one thread, the others neither poll nor take readers' threads.
        self._writer = ThreadPoolExecutor(1) if self.sqlite else None
        if self.sqlite:
            try:
                (file := Path(parsed.database or "")).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                # It holds secrets. Only a new one is opened here, since closing a file drops the process's locks on it.
                with suppress(FileExistsError):
                    file.touch(mode=0o600, exist_ok=False)
            except OSError as error:
                raise _unusable(error) from None
            terms = {"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None}
            self.engine = create_engine(parsed, connect_args=terms, max_overflow=-1)  # so `look_up` never waits
            event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            parsed = parsed.set(drivername="postgresql+psycopg", query={**_POSTGRES_TIMEOUTS, **parsed.query})
            try:
                self.engine = create_engine(parsed, pool_pre_ping=True)
            except ImportError:
                raise _unusable("PostgreSQL needs the extra rushes[postgres].") from None
            event.listen(self.engine, "connect", _prepare_postgres)

    async def read[T](self, work: Callable[[Connection], T]) -> T:
        return await asyncio.to_thread(self._transaction, work, False)

    async def look_up(self, query: Executable, values: dict[str, Any]) -> Row[*tuple[Any, ...]] | None:
        """One row, by its key. SQLite's readers wait for no writer, and find it in less time than a thread takes."""

        def find(connection: Connection) -> Row[*tuple[Any, ...]] | None:
            return connection.execute(query, values).first()

        return self._transaction(find, False) if self.sqlite else await self.read(find)

    async def write[T](self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._writer, self._transaction, work, True)

    async def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        return await self.read(lambda connection: connection.execute(query).all())

    async def execute(self, statement: Executable, values: dict[str, Any] | None = None) -> Sequence[Any]:
        """A write of one statement. Gives the rows of its RETURNING."""

        def write(connection: Connection) -> Sequence[Any]:
            result = connection.execute(statement, values)
            return result.all() if result.returns_rows else ()

        return await self.write(write)

    def _transaction[T](self, work: Callable[[Connection], T], writing: bool) -> T:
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
            return sqlite.insert(table)
        return postgresql.insert(table)

    async def migrate(self) -> None:
        """The first use. Only the operator reads its error, so that names the cause."""
        try:
            await self.write(self._migrate)
        except (RushesError, DBAPIError) as error:
            cause = error if isinstance(error, DBAPIError) else error.__cause__
            assert isinstance(cause, DBAPIError)
            raise _unusable(cause.orig) from error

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
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "rushes.catalog:migrations")
    command.upgrade(config, version)


def _parsed(url: str) -> URL:
    with suppress(ArgumentError, ValueError):  # their text can quote a password
        if (parsed := make_url(url)).get_backend_name() in ("postgresql", "postgres"):
            return parsed
        if parsed.get_backend_name() == "sqlite" and parsed.database:
            return parsed
    raise RushesError(
        Code.INVALID_REQUEST, "RUSHES_CATALOG: write it as postgresql://USER@HOST/NAME or sqlite:///FILE."
    )


def _unusable(cause: object) -> RushesError:
    return RushesError(Code.UNAVAILABLE, f"The catalog cannot be opened: {' '.join(str(cause).split())}")


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.execute("PRAGMA foreign_keys=ON")
    deadline = time.monotonic() + _SQLITE_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except connection.OperationalError as error:
            # On a new file it turns from reader to writer, so SQLite does not wait for a process that does the same.
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _prepare_postgres(connection: Any, _: Any) -> None:
    # A process that freezes or is cut off in a transaction would keep its tenant's rows locked.
    connection.execute(f"SET idle_in_transaction_session_timeout = {IDLE_TRANSACTION_MS}")
    connection.commit()
