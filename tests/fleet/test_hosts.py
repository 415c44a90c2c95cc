"""Hosts that are slow, or of another build."""

import asyncio

from temporalio.worker import Replayer

from tests.support import judge
from tests.support.fleet import ONE_SECOND_CHUNKS, host
from tests.support.stack import eventually
from workers.queues import RUNNER, WORKFLOWS


async def assert_whole_and_replays(stack, asset):
    assert await asyncio.to_thread(judge.frame_numbers, asset.preview["hls"]) == list(range(40))
    replayer = Replayer(workflows=WORKFLOWS, workflow_runner=RUNNER, data_converter=stack.temporal.data_converter)
    await replayer.replay_workflow(await stack.run(asset).fetch_history())


async def test_one_host_sets_no_timer_for_stragglers(stack, chunks, short):
    async with host(stack, "alone", ["pool-alone"], slots=4):
        asset = await stack.in_review(short, profile={**ONE_SECOND_CHUNKS, "pool": "alone"})
    timers = [
        e for e in (await stack.run(asset).fetch_history()).events if e.HasField("timer_started_event_attributes")
    ]
    assert timers and not [each for each in timers if b"stragglers" in each.user_metadata.summary.data]


async def test_a_slow_chunk_is_started_again_on_another_host_and_the_first_result_wins(stack, chunks, short):
    chunks.hold = lambda attempt: attempt.index == 2 and len(chunks.that(index=2)) == 1
    async with host(stack, "east", slots=2), host(stack, "west", slots=2):
        asset = await stack.in_review(short, {"straggler_seconds": 0.5}, profile=ONE_SECOND_CHUNKS)
        slow, second = chunks.that(index=2)
        assert (slow.outcome, second.outcome) == ("stopped", "made") and slow.host != second.host
    await assert_whole_and_replays(stack, asset)


async def test_the_first_attempt_can_still_win(stack, chunks, short):
    chunks.hold = lambda attempt: attempt.index == 2
    async with host(stack, "north"), host(stack, "south"):
        asset = await stack.submit(short, {"straggler_seconds": 0.5}, profile=ONE_SECOND_CHUNKS)
        slow, second = await eventually(lambda: len(found := chunks.that(index=2)) == 2 and found)
        slow.go.set()
        await stack.reach(asset, "in_review")
        assert (slow.outcome, second.outcome) == ("made", "stopped")


async def test_beside_a_new_build_a_title_stays_with_the_one_that_began_it(stack, chunks, short):
    chunks.hold = lambda attempt: attempt.queue == "cpu"
    async with host(stack, "old", build="01d"):
        asset = await stack.submit(short, profile=ONE_SECOND_CHUNKS)
        await eventually(lambda: chunks)
        async with host(stack, "new", build="2e3"):

            async def pinned():
                tasks = (await stack.run(asset).describe()).raw_description.pending_activities
                return "cpu@01d" in [task.activity_options.task_queue.name for task in tasks]

            await eventually(pinned)
            chunks.release()
            asset = await stack.reach(asset, "in_review")
    assert [attempt.host for attempt in chunks] == ["old"] * 4
    assert "fallback" not in await stack.kinds(asset)
    await assert_whole_and_replays(stack, asset)


async def test_when_its_build_is_gone_the_new_one_encodes_the_whole_title(stack, chunks, short):
    chunks.hold = lambda attempt: len(chunks) > 2
    async with host(stack, "retired", build="01d"):
        asset = await stack.submit(short, profile=ONE_SECOND_CHUNKS)
        await eventually(lambda: len(chunks) == 3)
    chunks.release()
    async with host(stack, "successor", build="2e3"):
        asset = await stack.reach(asset, "in_review")
        assert len(chunks.that(host="retired", outcome="made")) == 2
        assert sorted(attempt.index for attempt in chunks.that(host="successor", outcome="made")) == [0, 1, 2, 3]
    assert "fallback" in await stack.kinds(asset)
    await assert_whole_and_replays(stack, asset)
