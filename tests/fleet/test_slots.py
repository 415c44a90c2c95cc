"""Slots, pools and draining."""

import asyncio
import json

from rushes.fleet import capacity
from rushes.settings import Address
from rushes.temporal import connect_local
from tests.support import judge
from tests.support.fleet import ONE_SECOND_CHUNKS, host, queued, taken
from tests.support.rushes_command import RUSHES
from tests.support.stack import eventually, program
from workers.devserver import free_port
from workers.observing import monitored_worker
from workers.roles import work

IN_POOL = {**ONE_SECOND_CHUNKS, "pool": "studio"}


async def test_a_pools_work_waits_for_a_host_that_joins_it_and_stays_off_one_that_left(stack, chunks, short):
    async def pool(*words):
        return await program(RUSHES, "pool", *words, "--host", "joiner", env={"RUSHES_HOME": str(stack.settings.home)})

    async with host(stack, "joiner"):
        pinned = await stack.submit(short, profile=IN_POOL)
        await stack.in_review(short)
        assert await taken(stack, pinned) == (0, 1)

        chunks.hold = lambda attempt: attempt.index == 2
        assert await pool("join", "studio") == "joiner serves pool-studio.\n"
        [held] = await eventually(lambda: chunks.that(asset_id=pinned.id, index=2))
        await pool("leave", "studio")
        await eventually(lambda: held.outcome == "stopped")
        before = len(chunks)
        chunks.release()
        async with host(stack, "member", ["pool-studio"]):
            await stack.reach(pinned, "in_review")
    assert {attempt.queue for attempt in chunks.that(asset_id=pinned.id)} == {"pool-studio"}
    assert {attempt.host for attempt in chunks[before:]} == {"member"}


async def test_the_queues_of_a_host_share_its_slots_and_the_rest_stays_in_temporal(stack, chunks, short):
    chunks.hold = lambda attempt: True
    assets = [await stack.submit(short, profile=profile) for profile in (ONE_SECOND_CHUNKS, IN_POOL) * 3]
    await eventually(lambda: queued(stack, assets))
    async with host(stack, "shared", ["cpu", "pool-studio"], slots=2):
        for _ in range(4):
            running = await eventually(lambda: len(found := chunks.that(outcome="running")) >= 2 and found)
            await asyncio.sleep(0.3)  # longer than a poll holds a slot
            assert len(chunks.that(outcome="running")) == (await taken(stack, *assets))[0] == 2
            running[0].go.set()
            await eventually(lambda: running[0].outcome == "made")  # noqa: B023
        for asset in assets:
            await stack.client.cancel(asset.id)


async def test_a_host_that_is_short_of_memory_takes_no_more(stack, chunks, short, monkeypatch):
    chunks.hold = lambda attempt: True
    async with host(stack, "short", slots=1):
        asset = await stack.submit(short, profile=ONE_SECOND_CHUNKS)
        [first] = await eventually(lambda: chunks.that(outcome="running"))
        looks = []
        with monkeypatch.context() as patch:
            patch.setattr(capacity, "free_memory", lambda: looks.append(0) or 0)
            chunks.release()
            await eventually(lambda: len(looks) >= 4)
            assert chunks == [first] and first.outcome == "made"
        await stack.reach(asset, "in_review")


async def test_a_host_that_is_short_of_disk_is_not_ready(stack):
    settings = stack.settings.model_copy(update={"monitor": Address("127.0.0.1", free_port()), "min_free_disk": 2**62})
    stop, url = asyncio.Event(), f"http://127.0.0.1:{settings.monitor.port}/readyz"

    async def polling():
        return json.loads((reply := await stack.http("GET", url, None)).body)["polling"] and reply

    async with monitored_worker(settings, await connect_local(stack.temporal_address), ["pool-a"], stop) as client:
        working = asyncio.create_task(work(settings, client, ["pool-a"], stop))
        try:
            reply = await eventually(polling)
            assert (reply.status, json.loads(reply.body)["disk"]) == (503, False)
            settings.min_free_disk = 1
            assert (await polling()).status == 200
        finally:
            stop.set()
            await working


async def test_a_draining_host_finishes_what_fits_and_hands_the_rest_back_at_once(stack, chunks, short):
    chunks.hold = lambda attempt: attempt.host == "spot"
    # A hand-back is no failure, and nothing here waits for a heartbeat to time out.
    policy = {"attempts": 1, "heartbeat_seconds": 600, "backoff_seconds": 600}
    async with host(stack, "spot", slots=2, grace_seconds=300) as stop:
        asset = await stack.submit(short, policy, profile=ONE_SECOND_CHUNKS)
        nearly, hardly = await eventually(lambda: len(chunks) == 2 and chunks)
        nearly.done, hardly.done = 0.9, 1e-6
        await asyncio.sleep(0.1)
        stop.set()
        await eventually(lambda: hardly.outcome == "stopped")
        async with host(stack, "steady"):
            await eventually(lambda: len(chunks.that(host="steady", outcome="made")) == 3)
            assert nearly.outcome == "running" and not stop.ended.done()
            nearly.go.set()
            await stop.ended
            asset = await stack.reach(asset, "in_review")
    assert [(each.host, each.outcome) for each in chunks.that(index=nearly.index)] == [("spot", "made")]
    assert len(chunks.that(host="spot")) == 2
    assert await asyncio.to_thread(judge.frame_numbers, asset.preview["hls"]) == list(range(40))


async def test_a_task_that_looked_nearly_done_is_handed_back_when_the_grace_period_ends(stack, chunks, short):
    chunks.hold = lambda attempt: True
    async with host(stack, "late", grace_seconds=0.5):
        asset = await stack.submit(short)
        [attempt] = await eventually(lambda: chunks)
        attempt.done = 1
        await asyncio.sleep(0.1)

    async def pending():
        return (await stack.run(asset).describe()).raw_description.pending_activities

    [task] = await eventually(pending)
    assert task.attempt == 1  # so hand-backs use up none
    events = (await stack.run(asset).fetch_history()).events
    failures = (each.activity_task_failed_event_attributes.failure.application_failure_info.type for each in events)
    assert list(filter(None, failures)) == ["handed_back"]
    await stack.client.cancel(asset.id)


def test_rushes_run_serves_its_profiles_pool(rushes, short, tmp_path):
    (tmp_path / "pooled.yaml").write_text("pool: studio")
    asset = rushes.json("run", short, "--approve", "--profile", tmp_path / "pooled.yaml", "--out", tmp_path / "out")
    assert asset["state"] == "published"
