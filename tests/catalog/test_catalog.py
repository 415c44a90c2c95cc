import asyncio
import json
import os
import sqlite3
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import column, table

from rushes.catalog import schema, usage
from rushes.catalog.assets import Idempotency
from rushes.catalog.catalog import Catalog
from rushes.catalog.database import Database, upgrade
from rushes.model.asset import Asset, Event, Intake, Problem
from rushes.model.caller import Caller
from rushes.model.errors import RushesError
from rushes.model.flow_run import RunQuery, Value
from rushes.model.flow_work import Order, Place
from rushes.model.ids import new_id
from rushes.model.job import Job, Save
from rushes.model.requests import Query
from rushes.model.state import State
from tests.support.servers import postgres, refusing_port
from tests.support.stack import refusal

NOW = datetime.now(UTC)
CHANGE = (Event(at=NOW, kind="state"),)


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/catalog.db"
    server, name = request.getfixturevalue("server"), f"d{os.urandom(4).hex()}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture
async def catalog(url):
    catalog = await Catalog.open(url)
    yield catalog
    catalog.close()


async def add(catalog, claim=None, quota=None, **fields):
    base = {"id": new_id(), "state": "uploading", "title": "t", "tenant": "a", "intake": Intake(size=10)}
    asset = Asset(**base | {"created_at": NOW, "state_since": NOW} | fields)
    job = Job(asset_id=asset.id, profile={}, policy={})
    return await catalog.assets.add(Save(asset=asset, events=CHANGE), job, claim, quota) and asset


async def test_the_migrations_build_the_schema(url):
    database = Database(url)
    await database.write(upgrade)
    assert await database.read(lambda c: compare_metadata(MigrationContext.configure(c), schema.metadata)) == []
    assert await database.read(lambda c: MigrationContext.configure(c).get_current_revision()) == schema.VERSION
    database.engine.dispose()


async def test_a_new_file_is_opened_while_another_process_is_making_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        opening = asyncio.create_task(Catalog.open(f"sqlite:///{tmp_path}/catalog.db"))
        assert not (await asyncio.wait([opening], timeout=0.2))[0]
    (await opening).close()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("catalog.db", "write it as"),
        ("sqlite://", "write it as"),
        ("mysql://me:s3cret@127.0.0.1/rushes", "write it as"),
        ("postgresql://me:s3cret@127.0.0.1:x/rushes", "write it as"),
        ("postgres://me:s3cret@127.0.0.1:{port}/rushes", "Connection refused"),
        ("sqlite:///{text}", "not a database"),
        ("sqlite:///{text}/catalog.db", "File exists"),
    ],
)
async def test_a_catalog_that_cannot_be_opened_says_why(tmp_path, given, cause):
    (text := tmp_path / "notes.txt").write_text("Not a catalog. " * 20)
    with pytest.raises(RushesError, match=cause) as caught:
        await Catalog.open(given.format(text=text, port=refusing_port()))
    assert "s3cret" not in caught.value.message


async def test_postgresql_without_its_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(RushesError, match=r"rushes\[postgres\]"):
        await Catalog.open(f"postgresql://127.0.0.1:{refusing_port()}/rushes")


async def test_notes_of_one_millisecond_are_all_delivered(catalog):
    asset, hook = await add(catalog), await catalog.webhooks.add("a", "https://example.com")
    for microsecond in (100, 100, 200):
        await catalog.assets.note(asset, Event(at=NOW.replace(microsecond=microsecond), kind="flow_waiting"))
    assert len(await catalog.webhooks.claim(hook.id, 9, 30)) == 2


async def test_a_save_is_harmless_twice_and_refused_when_overtaken(catalog):
    hook = await catalog.webhooks.add("a", "https://example.com")
    asset = await add(catalog, metadata={"é\0": "'; --"}, external_id="%")
    older = Save(asset=asset.replace(version=1, sequence=2, state=State.INGESTING), events=CHANGE)
    newer = Save(asset=asset.replace(version=2, sequence=3, state=State.CANCELLED), events=CHANGE, follows=1)
    rival = older.replace(asset=older.asset.replace(version=3))
    taken = [await catalog.assets.save(save) for save in (newer, older, rival, newer, newer, older)]
    assert taken == [False, True, False, True, True, False]
    assert await catalog.assets.get(asset.id) == newer.asset
    assert (await catalog.assets.load(asset.id)).asset.metadata == {}
    assert len(await catalog.assets.events(asset.id)) == 3
    assert await usage.read(catalog.database, "a") == (0, 0)
    claims = await asyncio.gather(*(catalog.webhooks.claim(hook.id, 2, 30) for _ in range(4)))
    claims.append(await catalog.webhooks.claim(hook.id, 2, 30))
    assert sorted(each.payload["data"]["sequence"] for claim in claims for each in claim) == [1, 2, 3]


async def test_racing_creates_pass_neither_a_key_nor_a_quota(catalog):
    assert sum(map(bool, await asyncio.gather(*(add(catalog, Idempotency("k", "r")) for _ in range(8))))) == 1
    assert await add(catalog, Idempotency("k", "r"), tenant="b")
    made = await asyncio.gather(*(add(catalog, quota=45) for _ in range(8)), return_exceptions=True)
    assert sum(isinstance(each, Asset) for each in made) == 3
    assert await usage.read(catalog.database, "a") == (40, 0)
    assert await catalog.assets.counts("a") == {"uploading": 4}


async def test_filters_and_cursors(catalog):
    stuck = {"state": "suspended", "error": Problem(code="storage_error", message="")}
    old = await add(catalog, id="1", batch="x", state_since=NOW - timedelta(hours=1), **stuck)
    new, plain = await add(catalog, id="2", external_id="a%", **stuck), await add(catalog, id="3", external_id="ab")
    await add(catalog, tenant="b")
    for query, found in [
        ({}, [plain, new, old]),
        ({"cursor": "2"}, [old]),
        ({"state": "uploading"}, [plain]),
        ({"error_code": "storage_error", "since": NOW}, [new]),
        ({"until": NOW}, [old]),
        ({"batch": "x"}, [old]),
        ({"external_id": "a%"}, [new]),
    ]:
        assert await catalog.assets.newest("a", Query(**query), 10) == found
    assert await refusal(catalog.assets.get("\0")) == "not_found"


async def test_keys_are_hashed_and_revocable(catalog):
    key = await catalog.keys.issue(Caller(name="n", tenant="a", roles={"submit"}))
    assert key.token not in str(await catalog.database.read(lambda c: c.execute(schema.keys.select()).all()))
    assert await refusal(catalog.keys.revoke(key.id, "b")) == "not_found"
    assert (await catalog.keys.caller(key.token)).tenant == "a"
    await catalog.keys.revoke(key.id, "a")
    assert await refusal(catalog.keys.caller(key.token)) == "unauthenticated"


async def test_only_assets_that_may_lack_a_run_come_up_for_a_check(catalog, monkeypatch):
    monkeypatch.setattr("rushes.catalog.assets.FIRST_CHECK_SECONDS", 0)
    one, other, done = await add(catalog), await add(catalog), await add(catalog, state="published")
    assert await catalog.unsettled.due() == {one.id: "uploading", other.id: "uploading"}
    await catalog.unsettled.checked([one.id, other.id])
    assert not await catalog.unsettled.due()
    await catalog.unsettled.doubt([one.id, done.id])
    assert set(await catalog.unsettled.due()) == {one.id}
    await catalog.unsettled.doubt_all()
    assert set(await catalog.unsettled.due()) == {one.id, other.id}


async def test_search_takes_words_as_text_in_any_case(catalog):
    street, sale = await add(catalog, title="Große STRASSE é"), await add(catalog, title="50% off", external_id="x_1")

    async def found(search):
        return [asset.id for asset in await catalog.assets.newest(street.tenant, Query(search=search), 10)]

    assert await found("É straße") == await found(street.id) == [street.id]
    assert await found("%") == await found("x_1") == [sale.id]
    assert await found("_") == await found("off straße") == []


async def test_of_racing_claims_one_stands_until_it_expires(catalog):
    asset = await add(catalog)
    people = [Caller(name=f"p{number}", roles={"review"}, session=f"s{number}") for number in range(8)]
    claims = await asyncio.gather(*(catalog.claims.take(asset.id, person, 60) for person in people))
    (holder,) = (person for person, claim in zip(people, claims, strict=True) if claim.mine)
    other = next(person for person in people if person is not holder)
    assert await refusal(catalog.claims.check(asset.id, other)) == "wrong_state"
    await catalog.claims.take(asset.id, holder, 0)
    assert (await catalog.claims.take(asset.id, other, 60)).mine


async def test_an_asset_is_read_with_fields_that_a_later_release_has_added(catalog):
    asset = await add(catalog, intake=Intake(recording={}))
    record = asset.model_dump(mode="json")
    record["intake"]["recording"]["angle"] = 2
    await catalog.database.execute(schema.assets.update().values(record=json.dumps(record)))
    assert await catalog.assets.get(asset.id) == (await catalog.assets.load(asset.id)).asset == asset


async def test_a_session_expires(catalog):
    caller, sessions = Caller(name="p", roles={"review"}), catalog.keys.sessions
    assert (await sessions.caller(await sessions.begin(caller, 60))).roles == caller.roles
    assert await refusal(sessions.caller(await sessions.begin(caller, 0))) == "unauthenticated"


async def test_an_upgrade_makes_earlier_assets_searchable(url):
    database, record = Database(url), '{"id": "1", "title": "Straße", "priority": 1}'
    zeros = dict.fromkeys(("state_since", "stored_bytes", "media_seconds", "version"), 0)
    row = zeros | dict.fromkeys(("id", "tenant", "state", "metadata", "job"), "1") | {"record": record}
    await database.write(lambda connection: upgrade(connection, "0002"))
    await database.write(lambda c: c.execute(table("assets", *map(column, row)).insert(), row))
    await database.migrate()
    found = await database.read(lambda c: c.execute(schema.assets.select()).one())
    assert (found.folded_title, found.priority) == ("strasse", 1)
    database.engine.dispose()


async def test_a_process_that_freezes_in_a_transaction_loses_its_locks(server, monkeypatch):
    monkeypatch.setattr("rushes.catalog.database.IDLE_TRANSACTION_MS", 300)
    database, locked, passed = Database(f"{server}/postgres"), threading.Event(), threading.Event()

    def lock(connection):
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")

    def freeze(connection):
        lock(connection)
        locked.set()
        assert passed.wait(20)

    frozen = asyncio.create_task(database.write(freeze))
    await asyncio.to_thread(locked.wait)
    await database.write(lock)
    passed.set()
    assert await refusal(frozen) == "unavailable"
    database.engine.dispose()


async def test_a_flows_record_counts_attempts_and_takes_no_late_save(catalog):
    records, place = catalog.flow_runs, Place(run_id="r", root_id="r", path="f", tenant="t")
    order = Order(place=place, flow="f", input=Value(data={"text": "\0"}))
    first, same = await asyncio.gather(records.open(order, "v", "one"), records.open(order, "v", "one"))
    assert first == same
    await records.open(order.replace(place=place.replace(run_id="below"), parent="r"), "v", "two")
    await records.save(first.replace(state="failed"))
    await records.save(first.replace(state="waiting"))
    assert [(run.id, run.state) for run in (await records.newest("t", RunQuery())).runs] == [("r", "failed")]
    assert (await records.open(order, "v", "three")).attempt == 2
    await records.save(first.replace(state="succeeded"))
    assert (await records.get("r")).state == "running"
    assert await records.root_order("below") == order


async def test_only_its_owner_can_read_a_new_sqlite_catalog(tmp_path):
    catalog = await Catalog.open(f"sqlite:///{tmp_path}/catalog.db")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("catalog.db*")} == {0o600}
    catalog.close()


async def test_extras_that_are_counted_at_once_leave_the_sum_of_the_last(catalog):
    database, asset = catalog.database, await add(catalog)
    await asyncio.gather(*(usage.count_extras(database, "a", asset.id, size) for size in range(100, 110)))
    await usage.count_extras(database, "a", asset.id, 7)
    assert (await usage.read(database, "a"))[0] == 17
    await catalog.assets.save(Save(asset=asset.replace(version=1, state=State.CANCELLED, deleted=True)))
    assert (await usage.read(database, "a"))[0] == 0
