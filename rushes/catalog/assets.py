import json
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, delete, func, select, update

from rushes.catalog import usage, webhooks
from rushes.catalog.database import Database
from rushes.catalog.schema import assets, events, flow_runs
from rushes.catalog.unsettled import FIRST_CHECK_SECONDS
from rushes.model.asset import Asset, Event
from rushes.model.errors import Code, RushesError
from rushes.model.job import Job, Save
from rushes.model.requests import Query
from rushes.model.state import State

_DELETED = "deleted"  # in the state column, so that no list or count finds it
_SHOWN = (assets.c.record, assets.c.external_id, assets.c.metadata)
_ONE = assets.c.id == bindparam("asset_id")
_GET, _LOAD = select(*_SHOWN).where(_ONE), select(assets.c.record, assets.c.job).where(_ONE)
_VERSION = select(assets.c.version).where(_ONE)
_BEFORE_SAVE = ("version", "stored_bytes", "media_seconds", "external_id", "metadata")
_LOCK = select(*(assets.c[name] for name in _BEFORE_SAVE)).where(_ONE).with_for_update()
_SAVE = update(assets).where(_ONE)
_KEYS_AT_ONCE = 500


class Idempotency(NamedTuple):
    """An idempotency key, and the hash of the request that it came with."""

    key: str
    request: str


class Assets:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._insert = database.insert(assets).on_conflict_do_nothing().returning(assets.c.id)
        self._insert_events = database.insert(events).on_conflict_do_nothing()
        self.on_save: Callable[[], None] = lambda: None

    async def add(self, first: Save, job: Job, once: Idempotency | None = None, quota: int | None = None) -> bool:
        """The one write of the record that is not its workflow's. False if another asset has the idempotency key."""
        asset, row = first.asset, new_row(first.asset, job, once)

        def write(connection: Connection) -> bool:
            if not connection.execute(self._insert, row).first():
                return False
            stored = usage.add(self._db, connection, asset.tenant, asset.stored_bytes, 0)
            if quota is not None and stored > quota:
                raise usage.over_quota(quota - stored + asset.stored_bytes)
            self._add_events(connection, asset.id, asset.version, first.events)
            webhooks.enqueue(self._db, connection, asset, first.events)
            return True

        return await self._db.write(write)

    async def save(self, save: Save) -> bool:
        """Harmless twice. False, with nothing written, if the catalog has moved on from the version that it follows."""
        asset, columns = save.asset, _columns(save.asset)
        if save.job:
            columns["job"] = save.job.model_dump_json()
        if asset.deleted and asset.idle:
            columns |= {"external_id": None, "metadata": "{}"}
        key = {"asset_id": asset.id}

        def write(connection: Connection) -> bool:
            old = connection.execute(_LOCK, key).one()
            if old.version != save.follows:
                return bool(old.version == asset.version)
            connection.execute(_SAVE, columns | key)
            more = columns["stored_bytes"] - old.stored_bytes, columns["media_seconds"] - old.media_seconds
            if any(more):
                usage.add(self._db, connection, asset.tenant, *more)
            if asset.deleted and asset.idle:
                connection.execute(delete(flow_runs).filter_by(asset_id=asset.id))
                usage.set_extras(self._db, connection, asset.tenant, asset.id, 0)
            self._add_events(connection, asset.id, asset.version, save.events)
            webhooks.enqueue(self._db, connection, _labelled(asset, old), save.events)
            return True

        taken = await self._db.write(write)
        self.on_save()
        return taken

    async def relabel(self, asset_id: str, external_id: str | None, metadata: dict[str, str] | None, by: Event) -> None:
        """Replace the caller's own data, which is not the workflow's business. None leaves a value as it is."""
        given = {"external_id": external_id, "metadata": None if metadata is None else json.dumps(metadata)}
        query = update(assets).where(assets.c.id == asset_id, assets.c.state != _DELETED)

        def write(connection: Connection) -> None:
            connection.execute(query, {name: value for name, value in given.items() if value is not None})
            self._add_events(connection, asset_id, time.time_ns() // 1000, [by], first=-1)

        await self._db.write(write)

    async def note(self, asset: Asset, event: Event) -> None:
        """Add to the audit trail what changes nothing of the record. Harmless twice."""

        def write(connection: Connection) -> None:
            self._add_events(connection, asset.id, int(event.at.timestamp() * 1e6), [event], first=-2)
            webhooks.enqueue(self._db, connection, asset, [event])

        await self._db.write(write)

    def _add_events(
        self, connection: Connection, asset_id: str, version: int, new: Sequence[Event], first: int = 0
    ) -> None:
        key = {"asset_id": asset_id, "version": version}
        rows = [{**key, "position": n, "record": event.model_dump_json()} for n, event in enumerate(new, first)]
        if rows:
            connection.execute(self._insert_events, rows)

    async def get(self, asset_id: str) -> Asset:
        return _shown(await self._row(_GET, asset_id))

    async def version(self, asset_id: str) -> int:
        return int((await self._row(_VERSION, asset_id)).version)

    async def load(self, asset_id: str) -> Save:
        """What the workflow starts from: without the caller's own data."""
        row = await self._row(_LOAD, asset_id)
        return Save(asset=Asset.from_record(row.record), job=Job.from_record(row.job))

    async def job(self, asset_id: str) -> Job:
        return Job.from_record((await self._row(_LOAD, asset_id)).job)

    async def _row(self, query: Any, asset_id: str) -> Any:
        row = await self._db.look_up(query, {"asset_id": asset_id}) if asset_id.isprintable() else None
        if row is None:
            raise RushesError(Code.NOT_FOUND)
        return row

    async def claimed(self, tenant: str, keys: Sequence[str]) -> dict[str, tuple[Asset, str]]:
        """The assets made with these idempotency keys, and their requests' hashes."""
        query = select(*_SHOWN, assets.c.idempotency_key, assets.c.request_hash).where(assets.c.tenant == tenant)

        def read(connection: Connection) -> dict[str, tuple[Asset, str]]:
            groups = (keys[start : start + _KEYS_AT_ONCE] for start in range(0, len(keys), _KEYS_AT_ONCE))
            found = (connection.execute(query.where(assets.c.idempotency_key.in_(group))) for group in groups)
            return {row.idempotency_key: (_shown(row), row.request_hash) for rows in found for row in rows}

        return await self._db.read(read)

    async def newest(self, tenant: str, wanted: Query, limit: int) -> list[Asset]:
        """Ids sort by the time of creation, so the last id of one page is the cursor to the next."""
        query = select(*_SHOWN).where(*_matching(tenant, wanted)).order_by(assets.c.id.desc()).limit(limit)
        return [_shown(row) for row in await self._db.rows(query)]

    async def to_review(self, tenant: str, limit: int) -> list[Asset]:
        """By priority, and then by how long they have waited."""
        query = select(*_SHOWN).where(*_matching(tenant, Query(state=State.IN_REVIEW)))
        query = query.order_by(assets.c.priority, assets.c.state_since, assets.c.id).limit(limit)
        return [_shown(row) for row in await self._db.rows(query)]

    async def counts(self, tenant: str, batch: str | None = None) -> dict[State, int]:
        query: Select[Any, Any] = select(assets.c.state, func.count()).group_by(assets.c.state)
        query = query.where(*_matching(tenant, Query(batch=batch)))
        rows = await self._db.rows(query)
        return {State(state): count for state, count in rows}

    async def events(self, asset_id: str) -> list[Event]:
        query = select(events.c.record).where(events.c.asset_id == asset_id)
        query = query.order_by(events.c.version, events.c.position)
        records = await self._db.read(lambda connection: connection.scalars(query).all())
        return [Event.model_validate_json(record) for record in records]


def new_row(asset: Asset, job: Job, once: Idempotency | None = None) -> dict[str, Any]:
    return _columns(asset) | {
        "id": asset.id,
        "tenant": asset.tenant,
        "batch": asset.batch,
        "external_id": asset.external_id,
        "metadata": json.dumps(asset.metadata),
        "idempotency_key": once and once.key,
        "request_hash": once and once.request,
        "job": job.model_dump_json(),
    }


def _columns(asset: Asset) -> dict[str, Any]:
    return {
        "state": _DELETED if asset.deleted else asset.state.value,
        "state_since": asset.state_since.timestamp(),
        "folded_title": asset.title.casefold(),
        "priority": asset.priority,
        "error_code": asset.error.code.value if asset.error else None,
        "stored_bytes": asset.stored_bytes,
        "media_seconds": asset.facts.seconds if asset.facts and not asset.deleted else 0,
        "check_at": None if asset.idle else time.time() + FIRST_CHECK_SECONDS,
        "version": asset.version,
        "record": asset.model_dump_json(exclude={"external_id", "metadata"}),
    }


def _matching(tenant: str, wanted: Query) -> list[ColumnElement[bool]]:
    equal = wanted.model_dump(mode="json", include={"state", "batch", "external_id", "error_code"}, exclude_none=True)
    tests = [assets.c.tenant == tenant, assets.c.state != _DELETED]
    tests += [assets.c[name] == value for name, value in equal.items()]
    tests += [assets.c.state_since >= wanted.since.timestamp()] if wanted.since else []
    tests += [assets.c.state_since < wanted.until.timestamp()] if wanted.until else []
    for word in (wanted.search or "").split():
        in_title = assets.c.folded_title.contains(word.casefold(), autoescape=True)
        tests.append(in_title | (assets.c.id == word) | (assets.c.external_id == word) | (assets.c.batch == word))
    return tests + ([assets.c.id < wanted.cursor] if wanted.cursor else [])


def _shown(row: Row[*tuple[Any, ...]]) -> Asset:
    return _labelled(Asset.from_record(row.record), row)


def _labelled(asset: Asset, row: Row[*tuple[Any, ...]]) -> Asset:
    return asset.replace(external_id=row.external_id, metadata=json.loads(row.metadata))
