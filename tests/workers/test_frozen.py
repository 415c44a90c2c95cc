"""A worker that stood still or is cut off must not go on with a task that Temporal has given to another."""

import asyncio
import time
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.testing import ActivityEnvironment

from activities.harness import Harness
from rushes.storage.edition import Edition
from rushes.temporal import connect_local
from tests.support.stack import eventually, running_stack
from workers.roles import work


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running_stack(tmp_path_factory.mktemp("home"), queues=["control", "cpu"]) as running:
        yield running


@asynccontextmanager
async def io_worker(stack):
    """Gives its cable to Temporal. While that is not set, nothing passes and no connection is closed."""
    cable, stop, ends = asyncio.Event(), asyncio.Event(), []

    async def pour(reader, writer):
        ends.append(writer)
        with suppress(OSError):
            while (block := await reader.read(2**16)) and await cable.wait():
                writer.write(block)
        writer.close()

    async def relay(reader, writer):
        theirs = await asyncio.open_connection(*stack.temporal_address.split(":"))
        await asyncio.gather(pour(reader, theirs[1]), pour(theirs[0], writer))

    cable.set()
    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        client = await connect_local(f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
        working = asyncio.create_task(work(stack.settings, client, ["io"], stop))
        try:
            yield cable
        finally:
            cable.set()
            stop.set()
            await working
            for end in ends:
                end.close()


def run(job, client=None, strict=False, **info):
    environment = ActivityEnvironment(client=client)
    info = {"heartbeat_timeout": timedelta(seconds=1), "started_time": datetime.now(UTC), **info}
    environment.info = replace(environment.info, **info)
    inbound = Harness(strict=strict).intercept_activity(SimpleNamespace(execute_activity=job))
    return environment.run(inbound.execute_activity, None)


async def test_a_task_ends_when_its_worker_wakes_too_late():
    async def job(_):
        await asyncio.sleep(0.01)
        time.sleep(1.1)
        await asyncio.sleep(0.01)
        pytest.fail("it went on")

    with pytest.raises(ApplicationError, match="worker_lost"):
        await run(job)


async def test_a_task_that_arrives_too_late_is_not_begun(stack):
    async def job(_):
        pytest.fail("it began")

    with pytest.raises(ApplicationError, match="too late"):
        await run(job, stack.temporal, started_time=datetime.now(UTC) - timedelta(seconds=2))


async def test_a_worker_whose_clock_is_ahead_works(stack, clip, monkeypatch):
    monkeypatch.setattr(
        "activities.lease.datetime", SimpleNamespace(now=lambda zone: datetime.max.replace(tzinfo=zone))
    )
    async with io_worker(stack):
        await stack.published(clip, profile="music")


async def test_publishing_goes_on_while_temporal_answers_and_stops_when_it_does_not(stack, clip, monkeypatch):
    copying = []

    async def endless(*_):
        copying.append(attempt := asyncio.Future())
        await attempt  # which a cancel ends

    monkeypatch.setattr(Edition, "copy_to", endless)
    async with io_worker(stack) as cable:
        policy = {"heartbeat_seconds": 2, "attempts": 10, "review": {"when": "none"}}
        await stack.submit(clip, policy, profile="music")
        await eventually(lambda: copying)

        async def outlasts_its_timeout():
            attempt = copying[-1]
            return not (await asyncio.wait([attempt], timeout=2.2))[0] and attempt

        attempt = await eventually(outlasts_its_timeout, 20)
        cable.clear()
        await eventually(attempt.done, 5)


def test_a_lease_outlasts_one_confirmation_that_hangs():
    class Loop(asyncio.SelectorEventLoop):
        now = 0

        def time(self):
            return self.now

    async def heartbeat(_, rpc_timeout):
        if not hung:
            hung.append(await asyncio.sleep(rpc_timeout.total_seconds()))
            raise RPCError("no answer", RPCStatusCode.DEADLINE_EXCEEDED, b"")

    async def job(_):
        while Loop.now < 1000:
            Loop.now += 1
            await asyncio.sleep(0)
        return "done"

    hung = []
    client = SimpleNamespace(get_async_activity_handle=lambda **_: SimpleNamespace(heartbeat=heartbeat))
    with closing(Loop()) as loop:
        assert loop.run_until_complete(run(job, client, True, heartbeat_timeout=timedelta(seconds=400))) == "done"
    assert hung
