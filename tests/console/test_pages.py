"""The console in Chromium. Every test also fails on a console error, or on a request to another host."""

import asyncio
import base64
import re
from hashlib import sha256
from ipaddress import ip_network

import pytest
from playwright.async_api import expect

from rushes.model.errors import Code, RushesError
from rushes.model.ids import new_id
from rushes.model.job import Save
from rushes.model.state import State
from rushes.storage import receipts
from tests.console.visitor import Visitor
from tests.support import clips
from tests.support.players import MODULES, chromium
from tests.support.servers import refusing_port
from tests.support.stack import eventually, refusal
from workflows import window

MARKUP = "<img src=x onerror=alert(1)> & <b>é"
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
_PLAY = """async (url) => {
  const video = Object.assign(document.createElement("video"), { muted: true, playbackRate: 4 }), hls = new Hls();
  hls.loadSource(url), hls.attachMedia(document.body.appendChild(video));
  await video.play();
  video.playbackRate = 4;
  await new Promise((resolve) => (video.onended = resolve));
  return video.currentTime;
}"""


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as running:
        yield running


@pytest.fixture
async def visit(browser, stack):
    visitors = []

    async def visit(token, to="", **options):
        context = await browser.new_context(**options)
        visitors.append(visitor := Visitor(await context.new_page(), stack.url))
        await visitor.sign_in(token, to)
        return visitor

    yield visit
    errors = [error for visitor in visitors for error in visitor.errors]
    for visitor in visitors:
        await visitor.page.context.close()
    assert errors == []


async def only_asset(tenant):
    return await eventually(lambda: anext(tenant.client.assets(), None))


async def test_upload_watch_approve_and_play_what_was_published(stack, visit, browser, clip):
    me = await visit(stack.token)
    await me.sees("cpu (", ".hosts")
    await me.drop("take one.mp4", base64.b64encode(clip.read_bytes()).decode())
    await me.sees(re.compile("Uploading|Ingesting|Transcoding"), ".rows")
    await me.check_access()
    await me.page.locator(".rows a").click()
    await me.sees(re.compile(r"(\d+) of \1 done · 1 worker"), ".run")
    await me.page.locator(".heading").get_by_role("link", name="Review").click()
    await me.reviews("take one.mp4")
    await me.media("m.ended")
    await me.button("Go to 0:01").click()
    await me.shows_frame(30)
    await me.press(".", ".")
    await me.shows_frame(32)
    await me.check_access()
    asset = await only_asset(stack)
    assert await stack.public_keys(asset) == []
    await me.button("Approve").click()
    await me.sees("All caught up")
    await me.go(f"assets/{asset.id}")
    await me.sees("Approved by tester", ".trail")
    url = await me.page.get_by_role("link", name="master.m3u8").get_attribute("href")
    await me.sees("Copy to public", ".waterfall")
    await me.check_access()
    link = await me.page.get_by_role("link", name="Open in Temporal UI").get_attribute("href")
    assert link.startswith(f"http://127.0.0.1:9/namespaces/default/workflows/{asset.id}/")
    viewer = await browser.new_page()  # with no session
    await viewer.goto(f"{stack.url}/openapi.json")
    await viewer.add_script_tag(path=MODULES / "hls.js/dist/hls.min.js")
    assert await viewer.evaluate(_PLAY, url) == pytest.approx(2, abs=0.1)
    await viewer.close()
    for button, keys, said in (("Legal hold", (), "Legal hold by tester"), ("Report", ("1",), "1 report. Rights.")):
        await me.button(button).click()
        await expect(me.page.get_by_role("dialog")).to_be_visible()
        await me.press(*keys, "Enter")
        await me.sees(said)
    await me.button("Withdraw").click()
    await me.page.get_by_role("dialog").get_by_role("button", name="Withdraw").click()
    await me.sees("Withdrawn", ".heading")
    await me.go("")
    await me.button("Pause publishing").click()
    await me.press("Enter")
    await me.button("Resume publishing").click()
    await expect(me.page.locator(".notice")).to_have_count(0)


async def test_upload_play_reject_and_reopen_on_a_dark_phone(tenant, visit, clip):
    me = await visit(tenant.token, **PHONE)
    file = {"name": MARKUP, "mimeType": "video/mp4", "buffer": clip.read_bytes()}
    await me.page.locator("[type=file]").set_input_files(file)
    await me.sees("In review", ".rows")
    await me.button(f"Dismiss {MARKUP}").click()
    await me.go("review/next")
    await me.reviews(MARKUP)
    await me.media("m.currentTime > 0")
    await me.check_access()
    await me.press("r")
    await me.sees("Technical quality", "dialog")
    await me.press("7", "Tab")
    await me.page.keyboard.type(MARKUP)
    await me.press("Enter")
    asset = await tenant.reach(await only_asset(tenant), State.REJECTED)
    assert (asset.decision.reason_code, asset.decision.reason) == ("quality", MARKUP)
    await tenant.settled(asset)
    await me.go(f"assets/{asset.id}")
    await me.sees(f"Rejected by admin. Quality: {MARKUP}")
    await me.media("m.readyState > 1")  # from quarantine
    await me.check_access()
    assert await tenant.public_keys(asset) == []
    assert (await tenant.http("GET", f"/media/{asset.id}/master.m3u8")).status == 404
    await me.button("Reopen").click()
    await me.press("Enter")
    await me.sees("In review", ".heading")


async def test_two_reviewers_work_the_queue_by_keyboard(tenant, visit, clip):
    first = await tenant.in_review(clip, title="First", priority=1)
    second, third = await asyncio.gather(*(tenant.in_review(clip, title=f"Straße {n}", priority=n) for n in (2, 3)))
    me = await visit(tenant.token, "review/next")
    await me.reviews("First")
    other = await visit(await tenant.key("review", tenant=tenant.name), "review/next")
    await other.reviews("Straße 2")
    assert await refusal(tenant.client.approve(second.id, second.revision)) == Code.WRONG_STATE
    await me.page.evaluate("import('./api.js').then(({ session }) => (session.undo_seconds = 30))")
    await me.press("]", "m", "b", "a")
    await me.sees("Straße 3", "h1")
    await me.press("u")
    await me.reviews("First")
    await me.media("m.muted && m.playbackRate == 1.25 && getComputedStyle(m).filter.includes('blur')")
    await other.page.close()
    await me.go("review")
    await me.page.get_by_label("Select all 3").press("Space")
    await me.check_access()
    assert "decision" not in await tenant.kinds(first)
    await me.page.get_by_label("Select First").press("Space")
    await me.press("a")
    await me.sees("Approved 2 items")
    await me.page.close()  # before the time to undo is up
    await asyncio.gather(tenant.reach(second, State.PUBLISHED), tenant.reach(third, State.PUBLISHED))
    assert (await tenant.client.get(first.id)).state == State.IN_REVIEW


async def test_every_track_can_be_heard_and_seen_and_a_blank_stretch_is_marked(tenant, visit, make):
    picture = clips.numbered(10, 40, ",drawbox=c=black:t=fill:enable='lt(t,1)+between(t,29.95,31.95)'")
    sounds = "-map 0 -map 1 -map 2 -metadata:s:a:0 language=eng -metadata:s:a:1 language=deu"
    source = make("two.mp4", picture, clips.tone(40), clips.tone(40, pitch=1000), sounds, clips.X264, "-g 10")
    texts = [{"text": f"1\n00:00:00,000 --> 00:00:40,000\nIn {code}\n", "language": code} for code in ("en", "fr")]
    policy, profile = {"review": {"approvers": 2}}, {"video": {"hls_segments": "ts"}}
    asset = await tenant.in_review(source, policy, title="Two", subtitles=texts, profile=profile)
    me = await visit(tenant.token, f"review/{asset.id}")
    await me.reviews("Two")
    showing = "[...m.textTracks].find(t => t.mode == 'showing')?.activeCues[0]?.text"
    await me.hears(440)
    await me.media(f"{showing} == 'In en'")
    await me.press("t", "c")
    await me.hears(1000)
    await me.media(f"{showing} == 'In fr'")
    await me.sees("0:30–0:32", ".findings")  # noqa: RUF001
    await me.press("Space", "g")
    await me.media("m.currentTime == 30")
    await me.button("Go to 0:36").click()  # beyond what was buffered
    await me.shows_frame(360)
    assert await me.page.get_by_alt_text("The poster").evaluate("image => image.naturalWidth") == 320
    await me.reviews("Two")
    await me.press("a")
    await me.sees("1 of 2 approvals", ".grid")


async def test_music_has_its_own_view(tenant, visit, make):
    asset = await tenant.in_review(make("song.flac", clips.tone(3), "-metadata artist=Oscillator"), title="Song")
    me = await visit(tenant.token, f"review/{asset.id}")
    await me.sees("Oscillator", ".credits")
    await expect(me.page.locator(".strip i")).to_have_count(140)
    await me.button("Preview").click()
    await me.media("m.src.endsWith('preview.mp3') && m.currentTime > 0")
    await me.reviews("Song")
    await me.check_access()


async def test_a_failure_is_found_by_search_shown_with_its_cause_and_retried(tenant, visit, clip, tmp_path):
    (damaged := tmp_path / "damaged.mp4").write_bytes(bytes(clip.stat().st_size))
    asset = await tenant.submit(damaged, title="Damaged", sha256=sha256(clip.read_bytes()).hexdigest())
    await tenant.client.cancel((await tenant.submit(1000, title="Another")).id)
    me = await visit(tenant.token)
    await me.press("/")
    await expect(me.page.locator(".search input")).to_be_focused()
    await expect(me.page.locator(".rows li")).to_have_count(2)
    await me.page.keyboard.type("AMAG")
    await expect(me.page.locator(".rows li")).to_have_count(1)
    await me.page.locator(".rows a").press("Enter")
    await me.sees("Checksum failed on attempt 1. The source's SHA-256 is", ".run")
    await expect(me.page.locator(".waterfall tr.bad")).to_have_count(1)
    await me.button("Retry").click()
    await expect(me.page.locator(".waterfall tr.bad")).to_have_count(2)
    await me.button("Upload it again").click()
    async with me.page.expect_file_chooser() as chooser:
        await me.button("Choose the file").click()
    await (await chooser.value).set_files(clip)
    await tenant.reach(asset, State.IN_REVIEW)


async def test_a_long_list_is_turned_page_by_page_and_a_filter_begins_again(tenant, visit):
    catalog, first = tenant.service.catalog, await tenant.submit(1)
    job = await catalog.assets.job(first.id)
    for _ in range(51):
        await catalog.assets.add(Save(asset=first.replace(id=new_id(), state=State.CANCELLED)), job)
    me = await visit(tenant.token, "assets")
    for button, rows in (("Older", 2), ("Newer", 50), ("Older", 2), ("Uploading 1", 1)):
        await me.button(button).click()
        await expect(me.page.locator(".rows li")).to_have_count(rows)
    assert me.page.url.endswith("#/assets?state=uploading")


async def test_a_recording_is_stopped(tenant, visit, monkeypatch):
    monkeypatch.setattr(tenant.settings, "allow_networks", [ip_network("127.0.0.1/32")])
    asset = await tenant.client.record(f"rtmp://127.0.0.1:{refusing_port()}/live")
    me = await visit(tenant.token, f"assets/{asset.id}")
    await me.button("Stop recording").click()
    await me.button("End it here").click()
    assert (await tenant.reach(asset, State.FAILED)).error.code == Code.EMPTY


async def test_the_chunk_map_follows_child_workflows_and_shows_a_failing_chunk(tenant, visit, make, monkeypatch):
    keep, mended = receipts.keep, asyncio.Event()
    failures = [RushesError(Code.STORAGE_ERROR, MARKUP)]

    async def keep_after_a_failure(store, task, *rest):
        if task.endswith("chunk-2"):
            if failures:
                raise failures.pop()
            await mended.wait()
        await keep(store, task, *rest)

    monkeypatch.setattr(receipts, "keep", keep_after_a_failure)
    monkeypatch.setattr(window, "BATCH", 2)
    source = make("short.mp4", clips.numbered(10, 3), clips.X264, "-g 12")
    asset = await tenant.submit(source, profile={"video": {"segment_seconds": 1, "chunk_seconds": 1}})
    me = await visit(tenant.token, f"assets/{asset.id}")
    await me.sees(f"failed on attempt 1, and was tried again. {MARKUP}", ".run")
    await expect(me.page.locator(".cell.busy.retried")).to_have_count(1)
    await me.sees(re.compile(r"[1-9]\d%"), ".progress")
    mended.set()
    await me.sees("3 of 3 done · 1 worker · 1 retried", ".run")


async def test_an_upload_is_watched_as_it_grows_and_goes_on_after_a_reload(tenant, visit, make):
    """The file is some 21 MB with its index at the end, and the second of its two pieces is held back."""
    padded = "-g 10 -b:v 7M -minrate 7M -maxrate 7M -bufsize 1M -x264-params nal-hrd=cbr"
    source = make("big.mp4", clips.numbered(10, 24), clips.X264, padded)
    me, offsets = await visit(tenant.token), []
    me.page.on("dialog", lambda dialog: dialog.accept())
    me.page.on("request", lambda sent: sent.method == "PATCH" and offsets.append(sent.headers["upload-offset"]))
    hold = """const send = XMLHttpRequest.prototype.send;
      XMLHttpRequest.prototype.send = function (piece) { if (piece.size == 2 ** 24) send.call(this, piece); }; 0"""
    await me.page.evaluate(hold)
    await me.page.locator("[type=file]").set_input_files(source)
    await me.page.locator(".tray a").click()
    await me.media("m.duration > 6")
    await me.press("ArrowRight")
    await me.shows_frame(50)
    assert (asset := await only_asset(tenant)).state == State.UPLOADING
    await me.page.reload()
    await me.page.locator("[type=file]").set_input_files(source)
    await me.sees("In review", ".heading")
    assert offsets == ["0", str(2**24)]
    assert [each.id async for each in tenant.client.assets()] == [asset.id]
