"""Two releases on one catalog and one Temporal."""

import asyncio
import json
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
from sqlalchemy import MetaData, text
from temporalio import workflow
from temporalio.client import WorkflowFailureError

from rushes.catalog import schema
from rushes.catalog.database import Database, upgrade
from rushes.client import NewRun
from rushes.model import names
from tests.support import judge
from tests.support.fleet import ONE_SECOND_CHUNKS
from tests.support.flows import run_when
from tests.support.histories import replay
from tests.support.stack import eventually, running_stack
from workers.recovery import notice_terminations
from workers.roles import work
from workflows import window
from workflows.encoding import Encoding
from workflows.flows.interpreter import Interpreter
from workflows.record import Record
from workflows.watch import WatchWorkflow


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running_stack(tmp_path_factory.mktemp("home"), queues=["io", "cpu"]) as running:
        yield running


@asynccontextmanager
async def release(stack, later):
    """A control worker. The later release takes one step more, so neither can replay the other's runs."""
    load, interpret, stop = Record.load, Interpreter.run, asyncio.Event()

    async def load_later(self, asset_id):
        await workflow.sleep(0.001)
        await load(self, asset_id)

    async def interpret_later(self):
        await workflow.sleep(0.001)
        return await interpret(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Interpreter, "run", interpret_later if later else interpret)
        patch.setattr(Record, "load", load_later if later else load)
        working = asyncio.create_task(work(stack.settings, stack.temporal, ["control"], stop))
        try:
            yield
        finally:
            stop.set()
            await working


async def as_a_later_release_stores_it(stack, asset):
    """With a column, and fields of the profile and the policy, that this release has never heard of."""
    job = json.loads((await stack.service.catalog.assets.job(asset.id)).to_json())
    job["policy"]["review"]["quorum"], job["profile"]["video"]["grain"] = 1, 0

    def write(connection):
        connection.execute(text("ALTER TABLE assets ADD COLUMN shard INTEGER NOT NULL DEFAULT 0"))
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        connection.execute(
            text("UPDATE assets SET job = :job WHERE id = :id"), {"job": json.dumps(job), "id": asset.id}
        )

    await stack.service.catalog.database.write(write)
    return job


async def test_waiting_reviews_survive_an_upgrade_and_a_rollback(stack, short):
    async with release(stack, later=False):
        before, signalled, throughout = await asyncio.gather(*(stack.in_review(short) for _ in range(3)))
    async with release(stack, later=True):
        with pytest.raises(AssertionError, match="parts from this code"):
            await replay(stack.run(before))
        await stack.run(signalled).signal("approve", {"revision": signalled.revision})
        await stack.client.approve(before.id, before.revision)
        after = await stack.in_review(short)
        await asyncio.gather(stack.reach(before, "published"), stack.reach(signalled, "published"))
        job = await as_a_later_release_stores_it(stack, after)
    async with release(stack, later=False):
        for asset in (throughout, after):
            await stack.client.approve(asset.id, asset.revision)
            await stack.reach(asset, "published")
            await stack.run(asset).result()
        # The later release's gateway starts runs with its own fields too.
        await stack.temporal.execute_workflow(names.ASSET_WORKFLOW, job, id=after.id, task_queue="control")
    for asset in (before, signalled, throughout, after):
        assert (await stack.client.get(asset.id)).live_revision == asset.revision
        assert (await stack.kinds(asset)).count("decision") == 1
    assert await asyncio.to_thread(judge.frame_numbers, (await stack.client.get(after.id)).outputs["hls"]) == [
        *range(40)
    ]


async def test_a_flow_that_the_next_release_cannot_replay_ends_says_so_and_can_go_on(stack):
    async def told():  # although nobody has looked at the run
        await notice_terminations(stack.temporal, stack.service.catalog)
        return [each.payload["flow"]["run"] for each in (await stack.client.deliveries(webhook.id)).deliveries]

    async with release(stack, later=False):
        files = {"main": "steps: {a: {pass: 1}, ask: {needs: a, suspend: {prompt: Well}}}"}
        run = await stack.client.start_flow(NewRun(flow="main", files=files, asset_id=(await stack.submit(1)).id))
        first = (await run_when(stack, run, lambda run: run.state == "waiting")).steps[0]
    async with release(stack, later=True):
        webhook = await stack.service.catalog.webhooks.add("default", stack.url)
        await stack.run(run).cancel()  # as its asset would, before a takedown
        await eventually(told)
        assert ((await stack.client.get_run(run.id)).state, await told()) == ("failed", [run.id])
        await stack.client.rerun(run.id)
        assert (await run_when(stack, run, lambda run: run.state == "waiting")).steps[0] == first


async def test_a_batch_that_cannot_be_replayed_is_started_again(stack, chunks, short, monkeypatch):
    async def run_later(self, items, *rest):
        if workflow.info().parent:  # so that the asset's own run still replays
            await workflow.sleep(0.001)
        return await run(self, items, *rest)

    run = Encoding.run
    monkeypatch.setattr(window, "BATCH", 2)
    chunks.hold = lambda attempt: attempt.index == 3
    async with release(stack, later=False):
        asset = await stack.submit(short, profile=ONE_SECOND_CHUNKS)
        await eventually(lambda: chunks.that(index=3))
    monkeypatch.setattr(Encoding, "run", run_later)
    async with release(stack, later=False):
        chunks.release()
        asset = await stack.reach(asset, "in_review")
    assert await asyncio.to_thread(judge.frame_numbers, asset.preview["hls"]) == list(range(40))


async def test_each_migration_leaves_the_release_before_it_able_to_read_and_write(tmp_path):
    database, shapes = Database(f"sqlite:///{tmp_path}/catalog.db"), []
    for number in range(1, int(schema.VERSION) + 1):
        await database.write(lambda connection: upgrade(connection, f"{number:04}"))  # noqa: B023
        await database.read((shape := MetaData()).reflect)
        shapes.append(shape.tables)

    def unique(table):
        return {index.name for index in table.indexes if index.unique}, table.primary_key.columns.keys()

    for old, new in pairwise(shapes):
        for name, table in old.items():
            assert set(table.c.keys()) <= set(new[name].c.keys()) and unique(table) == unique(new[name])
            for column in new[name].c:
                if (was := table.c.get(column.name)) is None:
                    assert column.nullable or column.server_default is not None, column
                else:
                    assert (str(column.type), column.nullable) == (str(was.type), was.nullable), column


async def test_a_watch_that_cannot_be_replayed_fails_so_that_its_schedule_goes_on(stack, monkeypatch):
    async def scan_later(self, name):
        await workflow.sleep(0.001)
        return await scan(self, name)

    async def scanning():
        return (await run.describe()).raw_description.pending_activities

    scan = WatchWorkflow._scan
    async with release(stack, later=False):  # no worker here can scan, so the run stays open
        run = await stack.temporal.start_workflow(names.WATCH_WORKFLOW, "drop", id="watch", task_queue="control")
        await eventually(scanning)
    monkeypatch.setattr(WatchWorkflow, "_scan", scan_later)
    async with release(stack, later=False):
        await run.signal("wake")
        with pytest.raises(WorkflowFailureError) as caught:
            await asyncio.wait_for(run.result(), 20)
    assert "Nondeterminism" in str(caught.value.cause)
