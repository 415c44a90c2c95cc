"""One stack with Varnish in front of the gateway's origin, and a mirror behind a web server."""

import asyncio
import json
from collections import Counter
from contextlib import AsyncExitStack
from urllib.parse import urljoin

import pytest
from aiohttp import web
from sqlalchemy import select

from rushes.catalog.alarms import Alarms
from rushes.catalog.schema import alarms
from rushes.model.errors import Code, RushesError
from rushes.model.names import WAKE_SIGNAL
from rushes.model.profile import Profile
from rushes.storage import layout, revisions
from rushes.storage.edition import Edition
from rushes.storage.folder import FolderStore
from tests.support import judge
from tests.support.caches import varnish
from tests.support.players import chromium, player_page
from tests.support.servers import web_server
from tests.support.stack import eventually, refusal, running_stack
from workers.devserver import free_port

PROFILE = {"video": {"rungs": [180], "segment_seconds": 1}, "reuse": True}


class Mirror:
    def __init__(self, folder):
        self.folder, self.wrong = folder, None

    async def __call__(self, request):
        if self.wrong and request.path.endswith(self.wrong):
            return web.Response(text="something else")
        return web.FileResponse(self.folder / request.path[1:])


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("home"), free_port()
    async with AsyncExitStack() as held:
        mirror_url = await held.enter_async_context(web_server(mirror := Mirror(home / "mirror")))
        store = {"private": str(home / "private"), "public": str(home / "public"), "cdn": [{"provider": "http"}]}
        store["public_url"] = f"http://127.0.0.1:{port}/media"
        store["mirrors"] = {"spare": {"public": str(mirror.folder), "public_url": mirror_url}}
        (home / "config.yaml").write_text(json.dumps({"stores": {"default": store}}))
        stack = await held.enter_async_context(running_stack(home, config=home / "config.yaml"))
        await held.enter_async_context(varnish(home, port, stack.url.rpartition(":")[2]))
        stack.cdn, stack.mirror, stack.mirror_url = store["public_url"], mirror, mirror_url
        yield stack


async def get(stack, url):
    reply = await stack.http("GET", url, None)
    return reply.status, "hit" if len(reply.headers.get("X-Varnish", "").split()) == 2 else "miss"


async def frames(url):
    return await asyncio.to_thread(judge.frame_numbers, url)


async def anywhere(stack, asset):
    return [key for origin in stack.service.stores.origins.values() for key, _ in await origin.store.list(asset.id)]


async def test_the_cache_has_nothing_before_approval_a_hit_after_and_nothing_after_withdrawal(stack, clip):
    asset = await stack.in_review(clip, profile=PROFILE)
    urls = [f"{stack.cdn}/{asset.id}/{name}" for name in ("master.m3u8", f"{asset.revision}/180p/2.m4s")]
    for url in urls:
        assert [await get(stack, url), await get(stack, url)] == [(404, "miss"), (404, "hit")]

    for _ in range(2):  # the second time, after a withdrawal has left 404s in the cache
        await stack.client.approve(asset.id, asset.revision)
        live = await stack.reach(asset, "published")
        assert [await get(stack, url) for url in urls] == [(200, "hit")] * 2
        assert await frames(live.outputs["hls"]) == list(range(60))
        assert await frames(f"{stack.mirror_url}/{asset.id}/master.m3u8") == list(range(60))
        everything = [f"{stack.cdn}/{key}" for key in await stack.public_keys(asset)]
        assert {(await get(stack, url))[0] for url in everything} == {200}

        await stack.client.withdraw(asset.id)
        assert {(await get(stack, url))[0] for url in everything} == {404}
        assert await anywhere(stack, asset) == []
        assert (await stack.client.reopen(asset.id)).state == "in_review"


async def test_a_reencode_replaces_with_no_404_and_the_old_revision_goes_when_its_time_is_up(stack, clip):
    old = await stack.published(clip, {"retention": {"superseded_seconds": 1}}, profile=PROFILE)
    statuses, seen = Counter(), set()

    async def view():
        url = old.outputs["hls"]
        for _ in range(3):  # master, playlist, segment
            reply = await stack.http("GET", url, None)
            statuses[reply.status] += 1
            seen.update(url.split("/")[5:-2])
            if url.endswith(".m3u8") and reply.status == 200:
                url = urljoin(url, [line for line in reply.body.decode().split() if line[0] != "#"][-1])
        return len(seen) == 2

    await stack.client.reencode(old.id, Profile(video={"rungs": [90], "segment_seconds": 1}))
    await eventually(view)
    new = await stack.reach(old, "published")
    assert (set(statuses), seen) == ({200}, {old.revision, new.revision})

    async def gone():
        return (await get(stack, old.outputs["download"]))[0] == 404

    await eventually(gone)
    await stack.settled(old)
    assert not [key for key in await anywhere(stack, old) if old.revision in key]
    assert await frames(old.outputs["hls"]) == list(range(60))
    await stack.client.delete(old.id)
    assert (await get(stack, new.outputs["hls"]))[0] == 404
    assert not [key for key, _ in await stack.service.stores.private.list("") if old.id in key]


async def test_an_origin_that_serves_wrong_bytes_is_retried_alone_and_then_nothing_is_left(stack, clip, monkeypatch):
    asset, copies, copy_to = await stack.in_review(clip, profile=PROFILE), Counter(), Edition.copy_to
    monkeypatch.setattr(Edition, "copy_to", lambda *a: copies.update([a[1].root.name]) or copy_to(*a))
    monkeypatch.setattr(stack.mirror, "wrong", "/180p/2.m4s")
    await stack.client.approve(asset.id, asset.revision)
    stopped = await stack.reach(asset, "suspended")
    assert (stopped.error.code, stopped.outputs, copies) == ("not_served", {}, {"public": 1, "mirror": 3})
    assert await anywhere(stack, asset) == []
    assert (await get(stack, f"{stack.cdn}/{asset.id}/{asset.revision}/180p/1.m4s"))[0] == 404

    stack.mirror.wrong = None
    await stack.client.retry(asset.id)
    assert await frames((await stack.reach(asset, "published")).outputs["hls"]) == list(range(60))


async def test_signed_urls_cover_the_segments_and_expire(stack, clip):
    asset = await stack.published(clip, {"publish": {"playback": "signed"}}, profile=PROFILE)
    assert (
        await stack.public_keys(asset) == await stack.service.stores.origins["mirror-spare"].store.list(asset.id) == []
    )
    brief = (await stack.client.playback(asset.id, 1)).urls["hls"]
    segment = urljoin(brief, f"{asset.revision}/180p/1.m4s")
    assert (await get(stack, segment))[0] == 200
    assert (await get(stack, segment.replace(asset.id, "0" * len(asset.id))))[0] == 403
    for kind in ("hls", "dash"):
        assert await frames(asset.outputs[kind]) == list(range(60))

    async def expired():
        return (await get(stack, segment))[0] == 403

    await eventually(expired, 3)
    await stack.client.withdraw(asset.id)
    assert (await get(stack, asset.outputs["hls"]))[0] == 404
    assert await refusal(stack.client.playback(asset.id)) == "wrong_state"
    assert await anywhere(stack, asset) == []


@pytest.mark.parametrize("segments", ["cmaf", "ts"])
async def test_aes_128_publishes_no_clear_copy_and_plays_only_with_the_key(stack, clip, segments, tmp_path):
    profile = {"video": PROFILE["video"] | {"hls_segments": segments}, "reuse": True}
    asset = await stack.published(clip, {"publish": {"playback": "encrypted"}}, profile=profile)
    stores, url = stack.service.stores, asset.outputs["hls"]
    clear = (await revisions.load(stores.private, asset.id, asset.revision)).files
    media = [key for key in await stack.public_keys(asset) if not key.endswith((".m3u8", "/init.mp4"))]
    assert set(asset.outputs) == {"hls"}
    assert {key.rpartition(".")[2] for key in media} == {"m4s" if segments == "cmaf" else "ts"}
    for key in media:
        plain = await stores.private.get(clear[key.split("/", 2)[2]].key)
        assert plain[:16] not in await stores.public.get(key)

    assert await frames(url) == list(range(60))
    assert judge.levels(await asyncio.to_thread(judge.samples, url), 0.5)[-2] > -30
    assert stack.cdn in (await stack.http("GET", urljoin(url, f"{asset.revision}/180p/index.m3u8"))).body.decode()
    with pytest.raises(AssertionError):
        await frames(f"{stack.cdn}/{asset.id}/master.m3u8")
    if segments == "cmaf":
        async with chromium() as browser, player_page(browser, tmp_path) as page:
            watch = "async url => { await players['hls.js'](url); await seek(1.51); return [errors, video.duration] }"
            assert await page.evaluate(watch, url) == [[], pytest.approx(2, abs=0.1)]

    key = await stores.private.get(layout.aes_key(asset.id))
    assert (await stack.http("GET", urljoin(url, "hls.key"), None)).body == key
    await stack.client.withdraw(asset.id)
    assert (await get(stack, urljoin(url, "hls.key")))[0] == 404


async def test_music_that_cannot_be_encrypted_stays_off_the_origins(stack, clip):
    asset = await stack.published(clip, {"publish": {"playback": "encrypted"}}, profile="music")
    assert (asset.playback, await stack.public_keys(asset)) == ("signed", [])
    assert len(await asyncio.to_thread(judge.samples, asset.outputs["192k"])) / judge.RATE == pytest.approx(2, abs=0.1)


async def test_a_broken_origin_holds_up_no_other_takedown_and_shows_on_the_asset(stack, clip, monkeypatch):
    asset = await stack.published(clip, profile=PROFILE)

    async def broken(store, keys, delete=FolderStore.delete):
        if store.root == stack.mirror.folder:
            raise RushesError(Code.STORAGE_ERROR, "The mirror is away.")
        await delete(store, keys)

    async def noticed():
        return "The mirror is away" in ((await stack.client.get(asset.id)).notice or "")

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "delete", broken)
        withdrawing = asyncio.create_task(stack.client.withdraw(asset.id))
        await eventually(noticed, 15)
        assert (await get(stack, asset.outputs["hls"]))[0] == 404
        assert not withdrawing.done()
    await withdrawing
    assert await anywhere(stack, asset) == []


async def alarm(stack, asset):
    rows = await stack.service.catalog.database.rows(select(alarms.c.due_at).filter_by(asset_id=asset.id))
    return rows[0].due_at if rows else None


async def write_late(stack, asset, revision):
    """As a store does that carries out the writes of a step which was cut off. Returns their URLs, now cached."""
    keys = [f"{asset.id}/master.m3u8", *([f"{asset.id}/{revision}/180p/1.m4s"] if revision else [])]
    for origin in stack.service.stores.origins.values():
        for key in keys if origin.name != "protected" else ():
            await origin.store.put(key, b"late")
    await stack.service.stores.private.put(f"{layout.work(asset.id)}/late", b"late")
    urls = [f"{stack.cdn}/{key}" for key in keys]
    for url in urls:
        await stack.http("PURGE", url, None)
        assert (await stack.http("GET", url, None)).body == b"late"
    return urls


@pytest.fixture
def second_sweep(stack, monkeypatch):
    """Alarms ring only while the test waits for this."""
    catalog, due = stack.service.catalog, Alarms.due
    monkeypatch.setattr(Alarms, "due", lambda _: asyncio.sleep(0, []))

    async def wait(asset):
        async def over():
            return not await alarm(stack, asset) and (now := await catalog.assets.get(asset.id)).idle and now != before

        before = await stack.settled(asset)
        with monkeypatch.context() as patch:
            patch.setattr(Alarms, "due", due)
            await eventually(over, 20)

    return wait


@pytest.mark.parametrize("ending", ["withdraw", "delete", "cancel"])
async def test_writes_that_land_after_the_end_are_swept_again(stack, clip, second_sweep, monkeypatch, ending):
    asset, copying = await stack.in_review(clip, {"second_sweep_seconds": 0.01}, profile=PROFILE), asyncio.Event()
    if ending == "cancel":
        monkeypatch.setattr(Edition, "copy_to", lambda *_: copying.set() or asyncio.Future())
    await stack.client.approve(asset.id, asset.revision)
    await (copying.wait() if ending == "cancel" else stack.settled(asset))
    assert await alarm(stack, asset) is None  # a plain job pays nothing
    await getattr(stack.client, ending)(asset.id)
    await stack.settled(asset)
    kept = await stack.service.stores.private.list(layout.asset(asset.id))
    assert bool(kept) == (ending != "delete")
    urls = await write_late(stack, asset, None if ending == "withdraw" else asset.revision)
    await second_sweep(asset)
    assert await anywhere(stack, asset) == []
    assert {(await get(stack, url))[0] for url in urls} == {404}
    assert await stack.service.stores.private.list(layout.asset(asset.id)) == kept
    await stack.service.runs.signal(asset, WAKE_SIGNAL)  # as for a retention rule, whose sweep has its own second
    await eventually(lambda: alarm(stack, asset))


async def test_a_second_sweep_spares_what_was_published_since(stack, clip, second_sweep):
    old = await stack.published(clip, {"second_sweep_seconds": 0.01}, profile=PROFILE)
    await stack.client.withdraw(old.id)
    await stack.client.reencode(old.id, Profile(video={"rungs": [90], "segment_seconds": 1}))
    await stack.client.approve(old.id, (await stack.reach(old, "in_review")).revision)
    new = await stack.settled(old)
    public, private = await anywhere(stack, new), await stack.service.stores.private.list(layout.asset(new.id))
    _, stray = await write_late(stack, old, old.revision)
    await second_sweep(new)
    assert (await get(stack, stray))[0] == 404
    assert await anywhere(stack, new) == public
    assert await stack.service.stores.private.list(layout.asset(new.id)) == private
    assert await frames(new.outputs["hls"]) == list(range(60))
