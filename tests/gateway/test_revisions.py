import asyncio

from rushes.cdn.publishing import Publication
from rushes.client import Changes, Subtitles
from rushes.gateway.runs import Runs
from rushes.model.config import Config
from rushes.model.errors import Code, RushesError
from rushes.model.names import Queue
from rushes.model.profile import Profile
from rushes.model.requests import SourceRequest
from rushes.storage import layout, receipts, revisions
from tests.support import judge
from tests.support.stack import eventually, refusal, running_stack
from workers.recovery import restart_lost_runs
from workers.roles import work
from workers.upkeep import ring_alarms


def caption(words):
    return Subtitles(text=f"1\n00:00:00,000 --> 00:00:01,000\n{words}\n", language="en")


async def served(stack, asset):
    """The revision that the stable URL points into."""
    master = (await stack.http("GET", f"/media/{asset.id}/master.m3u8", None)).body.decode()
    return next(line for line in master.splitlines() if line and not line.startswith("#")).split("/")[0]


async def test_a_caption_and_a_poster_are_reviewed_and_encode_nothing_again(stack, clip, make, monkeypatch):
    live = await stack.published(clip, subtitles=[caption("Helo")])
    keep, made = receipts.keep, []
    monkeypatch.setattr(receipts, "keep", lambda store, task, *rest: made.append(task) or keep(store, task, *rest))
    await stack.client.replace_caption(live.id, caption("Rude"))  # while the first run is still sweeping
    rude = await stack.reach(live, "in_review")
    await stack.client.reject(live.id, rude.revision, "no")
    assert (await stack.settled(live)).outputs == live.outputs
    assert await served(stack, live) == live.revision

    picture = make("poster.png", "-f lavfi -i color=red:s=64x36 -frames:v 1").read_bytes()
    await stack.client.replace_poster(live.id, picture)
    pending = await stack.reach(live, "in_review")
    text = await stack.http("GET", pending.preview["hls"].replace("master.m3u8", "subtitles/1.vtt"))
    assert b"Helo" in text.body  # the rejected caption does not come back with the poster
    await stack.client.replace_caption(live.id, caption("Hello"))
    assert await refusal(stack.client.approve(live.id, pending.revision)) in ("wrong_state", "wrong_revision")
    both = await stack.reach(live, "in_review")
    assert await served(stack, live) == live.revision
    await stack.client.approve(live.id, both.revision)
    both = await stack.reach(live, "published")

    assert (await served(stack, live), both.facts.subtitle_tracks) == (both.revision, ("en",))
    assert (await stack.http("GET", both.outputs["poster"])).body == picture
    assert b"Hello" in (await stack.http("GET", f"/media/{live.id}/{both.revision}/subtitles/1.vtt")).body
    assert [task.rpartition("/")[2] for task in made] == ["text-0", "text-0"]
    assert await asyncio.to_thread(judge.frame_numbers, both.outputs["download"]) == list(range(60))


async def test_other_rungs_inherit_approval_and_what_goes_wrong_leaves_the_live_revision(stack, clip, monkeypatch):
    first = await stack.published(clip)
    await stack.client.reencode(first.id, Profile(video={"rungs": [180, 90]}))
    live = await stack.client.wait(first.id, "published")
    assert live.facts.rungs == ("180p", "90p") and "approval_inherited" in await stack.kinds(live)
    assert (await stack.http("GET", first.outputs["download"])).status == 200

    await stack.client.reencode(live.id, Profile(trim={"start": 100}))
    assert (await stack.reach(live, "failed")).live_revision == live.revision

    switch = Publication.switch

    async def switch_and_fail(*arguments):
        await switch(*arguments)
        raise RushesError(Code.STORAGE_ERROR)

    monkeypatch.setattr(Publication, "switch", switch_and_fail)
    await stack.client.reencode(live.id, Profile(trim={"start": 1}))
    trimmed = await stack.reach(live, "in_review")
    await stack.client.approve(live.id, trimmed.revision)
    await stack.reach(live, "suspended")
    await stack.client.cancel(live.id)
    await stack.settled(live)
    assert await served(stack, live) == live.revision
    assert not [key for key in await stack.public_keys(live) if trimmed.revision in key]
    assert await asyncio.to_thread(judge.frame_numbers, live.outputs["download"]) == list(range(60))


async def test_the_growing_preview_forgets_files_that_were_swept(stack, clip):
    asset = await stack.submit(clip, profile={"reuse": False})
    for _ in range(2):
        asset = await stack.reach(asset, "in_review")
        master = stack.service.previews.growing(asset.replace(state="transcoding", watchable=True))["hls"]
        assert (await stack.http("GET", master.replace("master.m3u8", "180p/1.m4s"))).status == 200
        await stack.client.cancel(asset.id)
        await stack.settled(asset)
        await stack.client.reencode(asset.id, Profile(reuse=False))
    await stack.client.cancel(asset.id)
    await stack.settled(asset)


async def test_withdraw_takes_down_and_delete_erases(stack, clip):
    before = (await stack.client.usage()).stored_bytes
    live, private = await stack.published(clip, external_id="gone"), stack.service.stores.private
    await stack.client.replace_caption(live.id, caption("Late"))
    asset = await stack.client.withdraw(live.id)
    assert (asset.state, asset.outputs, asset.revision) == ("withdrawn", {}, live.revision)
    assert await stack.public_keys(live) == []
    assert (await stack.http("GET", live.preview["hls"])).status == 404
    kept = sum(entry.size for entry in await private.list(layout.work(live.id)))
    assert (await stack.client.usage()).stored_bytes - before == clip.stat().st_size + kept

    await stack.client.reencode(live.id, "default")
    await stack.client.reject(live.id, (await stack.reach(live, "in_review")).revision, "no")
    await stack.client.delete(live.id)
    assert [entry for entry in await private.list("") if live.id in entry.key] == []
    assert await refusal(stack.client.get(live.id)) == "not_found"
    assert [asset async for asset in stack.client.assets(external_id="gone")] == []
    assert (await stack.client.events(live.id))[-1].actor == "tester"
    assert (await stack.client.usage()).stored_bytes == before


async def test_commands_to_runs_that_are_closing_all_count_once(stack):
    asset = await stack.submit(1)
    await stack.client.cancel(asset.id)

    async def rename(lane):
        for number in range(4):
            await asyncio.sleep(0.02 * lane)
            await stack.client.update(asset.id, Changes(title=f"{lane}/{number}"))

    await asyncio.gather(*map(rename, range(4)))
    assert (await stack.kinds(asset)).count("amend") == 16


async def test_a_quarantine_goes_on_after_its_run_was_lost(stack, clip, monkeypatch):
    asset, begun = await stack.in_review(clip), asyncio.Event()
    with monkeypatch.context() as patch:
        patch.setattr(revisions, "quarantine", lambda *_: begun.set() or asyncio.Event().wait())
        await stack.client.reject(asset.id, asset.revision, "no")
        await begun.wait()
    await stack.run(asset).terminate()
    await stack.settled(asset)
    assert await stack.service.stores.private.get(f"{layout.quarantine(asset.id, asset.revision)}/decision.json")


async def test_a_change_of_priority_moves_queued_work_and_outlives_temporals_memory(tmp_path, clip):
    async with running_stack(tmp_path, queues=[Queue.CONTROL, Queue.IO], slots=1) as stack:
        assets = [await stack.submit(clip) for _ in range(3)]

        async def queued(asset):
            pending = (await stack.run(asset).describe()).raw_description.pending_activities
            return [each for each in pending if each.activity_type.name == "plan"]

        for asset in assets:
            await eventually(lambda asset=asset: queued(asset))
        assert (await stack.client.update(assets[-1].id, Changes(priority=1))).priority == 1
        await asyncio.sleep(0.5)  # Temporal requeues it in the background
        stop = asyncio.Event()
        worker = asyncio.create_task(work(stack.settings, stack.temporal, [Queue.CPU], stop))
        await stack.reach(assets[-1], "in_review")
        assert (await stack.client.get(assets[1].id)).state == "transcoding"
        stop.set()
        await worker

    # A Temporal that has forgotten every run: the catalog is enough to go on.
    async with running_stack(tmp_path) as stack:
        asset = await stack.client.get(assets[-1].id)
        await stack.client.approve(asset.id, asset.revision)
        assert (await stack.reach(asset, "published")).priority == 1


async def test_a_sweep_that_is_stuck_does_not_hold_up_a_takedown(stack, clip, monkeypatch):
    stuck = asyncio.Event()
    with monkeypatch.context() as patch:
        patch.setattr(revisions, "sweep", lambda *_: stuck.set() or asyncio.Event().wait())
        asset = await stack.published(clip)
        await stuck.wait()
    await stack.client.withdraw(asset.id)
    assert await stack.public_keys(asset) == []


async def test_a_title_of_wide_letters_blocks_no_command(stack):
    asset = await stack.submit(1, title="Ж" * 400)
    assert (await stack.client.update(asset.id, Changes(title="🎬" * 500))).title == "🎬" * 500
    await stack.client.delete(asset.id)


async def test_an_asset_that_cannot_be_started_holds_up_no_other(stack, monkeypatch):
    bad, good, catalog, started = await stack.submit(1), await stack.submit(1), stack.service.catalog, []

    async def none_running(*_, **__):
        for run in ():
            yield run

    async def start(_, asset, job=None, **signal):
        if asset.id == bad.id:
            raise RushesError(Code.UNAVAILABLE)
        started.append((asset.id, signal["start_signal"]))

    monkeypatch.setattr(Runs, "start", start)
    monkeypatch.setattr(stack.temporal, "list_workflows", none_running)
    monkeypatch.setattr(catalog.unsettled, "due", lambda: asyncio.sleep(0, {bad.id: "", good.id: ""}))
    for due_at, asset in enumerate((bad, good)):
        await catalog.alarms.set(asset.id, asset.tenant, due_at)
    await restart_lost_runs(stack.temporal, catalog)
    await ring_alarms(stack.temporal, catalog)
    assert {(good.id, "recheck"), (good.id, "wake")} <= set(started)
    assert await catalog.alarms.due() == []


async def test_the_source_cannot_change_after_an_approval(stack, clip):
    live = await stack.published(clip, {"errors": {"profile_mismatch": "suspend"}}, profile="music")
    assert (await stack.service.catalog.assets.job(live.id)).live.source_sha256 == live.source.sha256
    await stack.client.withdraw(live.id)
    await stack.client.reencode(live.id, Profile(trim={"start": 100}))
    await stack.reach(live, "suspended")
    for other in ({"size": 5}, {"url": f"{stack.url}/other.mp4"}, {"sha256": "0" * 64}):
        assert await refusal(stack.client.retry(live.id, SourceRequest(**other))) == "wrong_state"
    assert (await stack.client.retry(live.id)).source == live.source


async def test_attachments_are_counted_and_those_that_no_edit_names_are_swept(stack, clip, monkeypatch):
    private, pictures = stack.service.stores.private, [b"\xff\xd8\xff" + bytes(size) for size in (997, 1997)]

    async def used():
        return (await stack.client.usage()).stored_bytes

    waiting = await stack.submit(1)
    assert await refusal(stack.client.replace_poster(waiting.id, pictures[0])) == "wrong_state"
    assert await refusal(stack.client.retry(waiting.id, SourceRequest(url=f"{stack.url}/?secret"))) == "wrong_state"
    assert await private.list(layout.asset(waiting.id)) == []

    before = await used()
    asset = await stack.in_review(clip, profile="music")
    for picture in pictures:
        stored = (await stack.client.get(asset.id)).rendition_bytes
        assert (await stack.client.replace_poster(asset.id, picture)).rendition_bytes >= stored + len(picture)
    await stack.client.cancel(asset.id)
    await stack.settled(asset)
    assert [entry.size for entry in await private.list(layout.attachments(asset.id))] == [2000]
    assert await private.list(layout.offers(asset.id)) == []
    assert await used() - before == clip.stat().st_size + 2000

    monkeypatch.setattr(stack.service, "config", Config(tenants={"default": {"quota": await used() + 999}}))
    assert await refusal(stack.client.replace_poster(asset.id, pictures[0])) == "quota_exceeded"
