import asyncio
import signal

import pytest

from rushes.media import gpu
from rushes.model.errors import Code, RushesError
from rushes.model.names import Queue
from rushes.storage import layout, receipts
from rushes.temporal import pollers
from tests.support import clips, judge
from tests.support.histories import replay
from tests.support.processes import encoders
from tests.support.stack import eventually, running_stack
from workers import encoders as encoding
from workflows import window

SMALL_CHUNKS = {"video": {"rungs": [180, 90], "segment_seconds": 1, "chunk_seconds": 1}}
SLOW = {"video": {"preset": "slower", "chunk_seconds": 60}}


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    make = clips.maker(tmp_path_factory.mktemp("heavy"))
    return make("heavy.mp4", clips.pattern("640x360", 30, 6), "-c:v libx264 -preset ultrafast")


@pytest.fixture
def long_clip(make):
    return make("long.mp4", clips.numbered(10, 7), clips.tone(7), clips.X264, "-g 12")


async def summaries(stack, asset):
    events = (await stack.run(asset).fetch_history()).events
    scheduled = [e for e in events if e.HasField("activity_task_scheduled_event_attributes")]
    return {
        e.user_metadata.summary.data.decode().strip('"'): e.activity_task_scheduled_event_attributes.task_queue.name
        for e in scheduled
    }


async def test_temporal_ui_shows_the_stage_and_a_summary_of_each_step(stack, long_clip):
    asset = await stack.in_review(long_clip, title="Harbour at dawn", profile=SMALL_CHUNKS)
    steps = await summaries(stack, asset)
    assert (steps["checksum"], steps["chunk 7/7, 180p+90p"], steps["sound 1/1"]) == ("io", "cpu", "cpu")

    async def found():
        query = 'Stage="in_review" AND Tenant="default" AND Title="Harbour"'
        return [run.id async for run in stack.temporal.list_workflows(query)] == [asset.id]

    await eventually(found)
    assert (await stack.run(asset).query("status"))["state"] == "in_review"


async def test_without_a_working_card_the_gpu_queues_work_goes_to_the_cpu_queue(stack, clip):
    asset = await stack.in_review(clip, profile={"video": {"queue": "gpu"}})
    assert (await summaries(stack, asset))["chunk 1/1, 180p"] == "cpu"


async def test_when_a_card_fails_the_whole_title_is_planned_again_for_the_cpu(tmp_path, make, monkeypatch):
    async def claims_a_card(*_):
        return "nvenc", 2

    monkeypatch.setattr(encoding, "try_card", claims_a_card)
    monkeypatch.setitem(gpu.INPUT, "hwaccel_device", 99)  # so that it fails on a machine with a card too
    source = make("a.mp4", clips.numbered(10, 2, ",setparams=colorspace=bt709"), clips.X264)
    async with running_stack(tmp_path) as stack:
        await eventually(lambda: pollers(stack.temporal, "gpu"))
        asset = await stack.in_review(source, profile={"video": {"queue": "gpu", "passthrough": False}})
        [fallback] = [event for event in await stack.client.events(asset.id) if event.kind == "fallback"]
        assert "ffmpeg exited" in fallback.detail["cause"]
        assert await asyncio.to_thread(judge.frame_numbers, asset.preview["hls"]) == list(range(20))


async def test_a_long_title_runs_in_child_workflows_and_replays(stack, long_clip, monkeypatch):
    monkeypatch.setattr(window, "BATCH", 3)
    asset = await stack.published(long_clip, profile=SMALL_CHUNKS)
    await stack.run(asset).result()
    assert await asyncio.to_thread(judge.frame_numbers, asset.outputs["hls"]) == list(range(70))
    history = await stack.run(asset).fetch_history()
    assert sum(e.HasField("child_workflow_execution_completed_event_attributes") for e in history.events) == 3
    await replay(stack.run(asset))


async def test_a_long_title_with_two_sound_tracks_can_be_watched_early(stack, make, monkeypatch):
    monkeypatch.setattr("workflows.transcode.BATCH", 3)
    monkeypatch.setattr(window, "BATCH", 3)
    tracks = clips.pattern("64x36", 10, 8), clips.tone(8), clips.tone(8), "-map 0 -map 1 -map 2"
    asset = await stack.in_review(make("a.mkv", *tracks, clips.X264), profile=SMALL_CHUNKS)
    events = (await stack.run(asset).fetch_history()).events
    inline = b" ".join(
        e.user_metadata.summary.data for e in events if e.HasField("activity_task_scheduled_event_attributes")
    )
    assert all(name in inline for name in (b"chunk 1/8", b"sound 1/2", b"sound 2/2"))
    assert b"chunk 2/8" not in inline


async def test_retry_encodes_only_what_is_missing(stack, long_clip, monkeypatch):
    keep, kept, broken = receipts.keep, [], True

    async def keep_unless_broken(store, task, *rest):
        if broken and task.endswith("chunk-6"):
            raise RushesError(Code.STORAGE_ERROR)
        await keep(store, task, *rest)
        kept.append(task)

    monkeypatch.setattr(receipts, "keep", keep_unless_broken)
    asset = await stack.reach(await stack.submit(long_clip, profile=SMALL_CHUNKS), "suspended")
    assert asset.error.code == Code.STORAGE_ERROR
    assert len(kept) >= 6
    broken = False
    await stack.client.retry(asset.id)
    await stack.reach(asset, "in_review")
    assert len(kept) == len(set(kept)) == 9


async def test_a_hung_ffmpeg_is_killed_and_named(stack, heavy):
    asset = await stack.submit(heavy, {"stall_seconds": 3, "attempts": 1}, profile=SLOW)
    [encoder] = await eventually(encoders)
    assert set(encoder.environ()) == {"SVT_LOG"}
    encoder.send_signal(signal.SIGSTOP)
    assert (await stack.reach(asset, "suspended")).error.code == Code.FFMPEG_STALLED
    assert not encoder.is_running()


@pytest.mark.parametrize("through", ["gateway", "temporal"])
async def test_cancel_stops_ffmpeg_and_keeps_only_the_source(stack, heavy, through):
    asset = await stack.submit(heavy, profile=SLOW)
    [encoder] = await eventually(encoders)
    encoder.send_signal(signal.SIGSTOP)  # so that it cannot end by itself
    await (stack.client.cancel(asset.id) if through == "gateway" else stack.run(asset).cancel())
    assert (await stack.run(asset).result())["state"] == "cancelled"
    assert not encoder.is_running()
    private = stack.service.stores.private
    assert await private.list(layout.work(asset.id)) == []
    assert await private.list(layout.source(asset.id, 1))
    assert list(stack.settings.scratch_root.glob("*/*")) == []
    with pytest.raises(RushesError, match="cancelled, not under way"):
        await stack.client.cancel(asset.id)


async def test_progress_and_eta_move_within_a_chunk(stack, heavy):
    asset = await stack.submit(heavy, profile=SLOW)

    async def midway():
        now = await stack.client.get(asset.id)
        assert now.state != "in_review"
        return now.state == "transcoding" and 0.1 < now.progress < 0.7 and now.eta_seconds > 0

    await eventually(midway)
    await stack.client.cancel(asset.id)


async def test_a_segment_that_changed_after_review_is_not_published(stack, clip):
    asset = await stack.in_review(clip)
    [segment] = stack.service.stores.private.path(layout.work(asset.id)).rglob("180p/1.m4s")
    segment.write_bytes(segment.read_bytes()[:-1] + b"?")
    await stack.client.approve(asset.id, asset.revision)
    assert (await stack.reach(asset, "suspended")).error.code == Code.DAMAGED_OBJECT
    assert not [key for key in await stack.public_keys(asset) if key.endswith((".m3u8", ".mpd", "180p/1.m4s"))]

    await stack.client.retry(asset.id)
    again = await stack.reach(asset, "in_review")
    await stack.client.approve(asset.id, again.revision)
    again = await stack.reach(asset, "published")
    assert await asyncio.to_thread(judge.frame_numbers, again.outputs["hls"]) == list(range(60))


async def test_a_queue_with_no_worker_is_named(tmp_path, clip):
    async with running_stack(tmp_path, queues=[Queue.CONTROL, Queue.IO]) as stack:
        asset = await stack.submit(clip)

        async def notice():
            return (await stack.client.get(asset.id)).notice

        assert "No worker serves the cpu queue" in await eventually(notice)
