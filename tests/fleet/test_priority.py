"""Who goes first, and what is left for later."""

import asyncio

from rushes.client import AsyncClient
from rushes.model.plan import Plan
from rushes.model.requests import Changes, NewAsset
from rushes.storage import ahead, layout
from rushes.storage.source import Source
from tests.support import clips, judge
from tests.support.fleet import ONE_SECOND_CHUNKS, host, queued
from tests.support.stack import eventually
from workflows import window


def ladder(*rungs):
    return {"reuse": False, "video": {**ONE_SECOND_CHUNKS["video"], "rungs": rungs, "passthrough": False}}


async def frames(url, rung):
    base = url.removesuffix("master.m3u8")
    return await asyncio.to_thread(judge.frame_numbers, f"{base}{rung}/index.m3u8")


async def cancel(stack, assets):
    await asyncio.gather(*(stack.client.cancel(asset.id) for asset in assets))


async def test_a_raised_priority_moves_queued_chunks_and_those_of_later_children(stack, chunks, short, monkeypatch):
    monkeypatch.setattr(window, "BATCH", 2)
    monkeypatch.setattr(window.Window, "_child_widths", lambda *_: [2])  # one child at a time, with both queued
    chunks.hold = lambda attempt: True
    async with host(stack, "one"):
        raised = await stack.submit(short, profile=ONE_SECOND_CHUNKS, priority=4)
        await eventually(lambda: chunks)
        usual = await stack.submit(short)
        await eventually(lambda: queued(stack, [usual]))
        await stack.client.update(raised.id, Changes(priority=1))
        chunks[0].go.set()
        await eventually(lambda: len(chunks) > 1)
        assert await queued(stack, [usual])  # still waiting for its plan
        chunks.release()
        await asyncio.gather(*(stack.reach(asset, "in_review") for asset in (raised, usual)))
    assert [attempt.priority for attempt in chunks.that(asset_id=raised.id)] == [4, 1, 1, 1]


async def test_a_tenant_does_not_wait_behind_anothers_backlog(stack, chunks, short):
    archive = [await stack.submit(short) for _ in range(8)]
    await eventually(lambda: queued(stack, archive))
    async with AsyncClient(stack.url, await stack.key("submit", tenant="other")) as other:
        upload = await other.create(NewAsset(size=short.stat().st_size))
        await other.upload(upload.id, short)
        await eventually(lambda: queued(stack, [upload]))
        chunks.hold = lambda attempt: True
        async with host(stack, "fair"):
            await eventually(lambda: chunks)
            assert chunks[0].asset_id == upload.id
            await other.cancel(upload.id)
            await cancel(stack, archive)


async def test_a_rung_has_a_priority_of_its_own_which_a_reencode_changes_without_losing_work(stack, chunks, short):
    chunks.hold = lambda attempt: len(chunks) > 6
    async with host(stack, "rungs"):
        asset = await stack.submit(short, profile=ladder({"size": 180, "priority": 2}, {"size": 90, "priority": 5}))
        await eventually(lambda: len(chunks) == 7)
        assert [each.priority for each in chunks.that(rungs=["180p"])] == [2] * 4
        assert [each.priority for each in chunks.that(rungs=["90p"])] == [5] * 3
        before, chunks.hold = len(chunks), lambda attempt: False
        await stack.client.reencode(asset.id, ladder({"size": 180, "priority": 2}, {"size": 90, "priority": 1}))
        asset = await stack.reach(asset, "in_review")
    assert [(each.rungs, each.priority) for each in chunks[before:]] == [(["90p"], 1)] * 2
    assert await frames(asset.preview["hls"], "180p") == await frames(asset.preview["hls"], "90p") == list(range(40))


async def test_idle_work_comes_in_short_chunks(stack, chunks, make, monkeypatch):
    monkeypatch.setattr("rushes.media.tiling._CHUNK_PIXELS", 12 * 10 * (320 * 180 * 5 // 4))  # 12 s of this clip
    source, longest = make("a.mp4", clips.numbered(10, 13), clips.X264), {}
    chunks.hold = lambda attempt: True
    async with host(stack, "idle", ["pool-idle"]):
        for priority in (3, 5):
            profile = {"video": {"segment_seconds": 1, "passthrough": False}, "pool": "idle"}
            asset = await stack.submit(source, profile=profile, priority=priority)
            await eventually(lambda: chunks.that(asset_id=asset.id))  # noqa: B023
            store = stack.service.stores.private
            plan = await store.load(layout.plan(asset.id, (await ahead.recall(Source(store, asset.id, 1))).plan), Plan)
            longest[priority] = max(chunk.last - chunk.first for chunk in plan.video.chunks)
            await stack.client.cancel(asset.id)
    assert longest[5] == 2 < 6 <= longest[3]


async def test_under_load_optional_rungs_follow_as_idle_work_and_the_others_are_kept(stack, chunks, short):
    profile, policy = ladder({"size": 180, "optional": True}, 90), {"overload_seconds": 0.3}
    waiting = await stack.submit(short)
    await eventually(lambda: queued(stack, [waiting]))
    await asyncio.sleep(0.6)
    asset = await stack.submit(short, policy, profile=profile)
    await eventually(lambda: queued(stack, [asset]))
    async with host(stack, "loaded"):
        first = await stack.reach(asset, "in_review")
        assert (first.stage, first.facts.rungs) == ("first_rungs", ("90p",))
        await stack.client.approve(asset.id, first.revision)

        async def complete():
            now = await stack.client.get(asset.id)
            return now.state == "published" and now.stage == "full" and now

        asset = await eventually(complete)
        calm = await stack.in_review(short, {"overload_seconds": 30}, profile=profile)
    assert (calm.stage, calm.facts.rungs) == (asset.stage, asset.facts.rungs) == ("full", ("180p", "90p"))
    made = [(each.rungs, each.priority) for each in chunks.that(asset_id=asset.id)]
    assert made == [(["90p"], 3)] * 4 + [(["180p"], 5)] * 4
    assert {"rungs_put_off", "approval_inherited"} <= set(await stack.kinds(asset))
    live = asset.outputs["poster"].removesuffix("poster.jpg")
    assert await frames(live, "180p") == await frames(live, "90p") == list(range(40))
    storyboard = (await stack.http("GET", asset.outputs["storyboard"])).body.decode()
    assert storyboard.count("#xywh=") == 4


async def test_the_takedown_of_idle_work_goes_first(stack, short):
    async with host(stack, "archive"):
        asset = await stack.published(short, priority=5)
    await stack.client.withdraw(asset.id)
    tasks = (each.activity_task_scheduled_event_attributes for each in (await stack.run(asset).fetch_history()).events)
    found = {task.activity_type.name: task.priority.priority_key for task in tasks}
    assert found["origins_to_clear"] == found["take_down"] == 1
