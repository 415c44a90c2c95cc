"""Hosts that are slow, or of another build."""

import asyncio

import pytest

from rushes.fleet.roster import Member, Roster
from rushes.media.chunk import command
from tests.support import clips, judge
from tests.support.fleet import ONE_SECOND_CHUNKS, host
from tests.support.histories import replay
from tests.support.stack import eventually

ON_A_CARD = {"video": {"queue": "gpu", "rungs": [90], "passthrough": False}}


async def assert_whole_and_replays(stack, asset):
    assert await asyncio.to_thread(judge.frame_numbers, asset.preview["hls"]) == list(range(40))
    await replay(stack.run(asset))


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

            async def shown_as_served():  # or it would raise the alert for a queue with no worker
                return any(load.name == "cpu@01d" and load.workers for load in (await stack.client.fleet()).queues)

            await eventually(pinned)
            await eventually(shown_as_served)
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


async def test_a_second_attempt_that_only_the_slow_host_can_take_does_not_fill_the_history(stack, chunks, short):
    chunks.hold = lambda attempt: attempt.index == 2
    profile, policy = {**ONE_SECOND_CHUNKS, "pool": "left"}, {"straggler_seconds": 0.5, "attempts": 1}
    async with host(stack, "stays", ["pool-left"], slots=2):
        async with host(stack, "leaves", ["pool-left"], slots=2):
            asset = await stack.submit(short, policy, profile=profile)
            await eventually(lambda: chunks)

        async def second_attempts():
            events = (await stack.run(asset).fetch_history()).events
            names = (each.activity_task_scheduled_event_attributes.activity_id for each in events)
            return sum(name.endswith("-2-again") for name in names)

        await eventually(second_attempts)
        await asyncio.sleep(0.5)
        assert await second_attempts() == 1
        chunks.release()
        await stack.reach(asset, "in_review")


@pytest.fixture
def for_a_card(make, monkeypatch):
    """A source that a card would take. The card is a pretence: its chunks are encoded by the cores."""

    async def passes(*_):
        return "nvdec", None

    def on_the_cores(plan, *rest):
        return command(plan.replace(video=plan.video.replace(device="cpu")), *rest)

    monkeypatch.setattr("workers.encoders.try_card", passes)
    monkeypatch.setattr("rushes.media.chunk.command", on_the_cores)
    return make("a.mp4", clips.numbered(10, 4, ",setparams=colorspace=bt709"), clips.X264)


async def test_cards_may_have_another_build_than_the_host_that_plans(stack, chunks, for_a_card):
    async with host(stack, "planner", build="c9e"), host(stack, "card", ["gpu"], build="99e"):
        asset = await stack.in_review(for_a_card, {"build_wait_seconds": 1}, profile=ON_A_CARD)
    assert {attempt.host for attempt in chunks} == {"card"} and "fallback" not in await stack.kinds(asset)
    await assert_whole_and_replays(stack, asset)


async def test_a_title_that_the_cards_keep_refusing_goes_to_the_cpu(stack, chunks, for_a_card, monkeypatch):
    async def unknown_build(self, queue):  # as when the cards are scaled from zero
        return [Member(0, "", 0, "nvdec", "")]

    monkeypatch.setattr(Roster, "members", unknown_build)
    async with host(stack, "cores", build="c0e"), host(stack, "asleep", ["gpu"], build="a51"):
        asset = await stack.in_review(for_a_card, {"build_wait_seconds": 0.2}, profile=ON_A_CARD)
    assert {attempt.host for attempt in chunks} == {"cores"}
    assert (await stack.kinds(asset)).count("fallback") == 2
