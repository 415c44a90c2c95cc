"""What `analyze` finds, in a source and in its revision, and how the reviewer sees it."""

import pytest
from playwright.async_api import expect

from rushes.flows.functions.built_in import BuiltIns
from rushes.media.runner import Runner
from rushes.model.function import Call, FunctionId
from rushes.model.profile import Trim
from rushes.storage import findings, layout
from rushes.storage.folder import FolderStore
from rushes.storage.footage import store_file
from rushes.storage.stores import Stores
from tests.console.visitor import Visitor
from tests.support import clips
from tests.support.players import chromium
from tests.support.tools import tool
from workers import toolchain

# Three seconds each: moving, a still with detail, black, and moving again. The sound stops twice.
SCENES = (
    "testsrc2=s=320x180:r=25:d=3[a];mandelbrot=s=320x180:r=25,trim=end_frame=1,loop=74:1,setpts=N/25/TB[b];"
    "color=black:s=320x180:r=25:d=3[c];testsrc2=s=320x180:r=25:d=3,vflip[d];[a][b][c][d]concat=4,fps=25"
)
SOUND = "aevalsrc='0.3*sin(2*PI*440*t)*(lt(t,1)+between(t,3.5,9.5))':s=48000:d=12"
EXPECTED = {
    "shot": [(0, 3), (3, 6), (6, 9), (9, 12)],
    "frozen": [(3, 6)],
    "black": [(6, 9)],
    "silent": [(1, 3.5), (9.5, 12)],
}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    make = clips.maker(tmp_path_factory.mktemp("scenes"))
    return make("scenes.mp4", f'-f lavfi -i "{SCENES}" -f lavfi -i "{SOUND}"', clips.X264)


def check(found, expected):
    stretches = {each.kind: [(it.start, it.end) for it in found if it.kind == each.kind] for each in found}
    assert stretches == {kind: [pytest.approx(each, abs=0.035) for each in own] for kind, own in expected.items()}


@pytest.fixture
def analyze(tmp_path, tmp_path_factory):
    async def analyze(path, trim=None, **given):
        store = FolderStore(folder := tmp_path_factory.mktemp("call"))
        asset = (await store_file(store, "a", path)).replace(trim=Trim(**trim or {}))
        call = Call(function="analyze", input=given, tenant="t", asset=asset, step="s")
        host = BuiltIns(None, tmp_path).host(FunctionId("analyze"))
        await host.call(call, Stores(store, store), Runner(tool(toolchain.FFMPEG), folder))
        return (await findings.read(store, asset)).findings

    return analyze


async def test_a_source_is_measured_on_the_clock_that_its_revision_will_have(analyze, scenes, make):
    late = make("late.ts", f"-i {scenes} -c:v copy -c:a mp2 -output_ts_offset 1000")
    expected = {"shot": [(0, 1), (1, 4), (4, 6)], "frozen": [(1, 4)], "black": [(4, 6)]}
    check(await analyze(late, {"start": 2, "end": 8}), expected)
    check(await analyze(late, {"start": 2, "end": 8}, silent_seconds=1), expected | {"silent": [(0, 1.5)]})


async def test_music_a_mute_film_and_a_jump_in_the_timestamps(analyze, scenes, make):
    check(await analyze(make("a.flac", f"-i {scenes} -vn")), {"silent": EXPECTED["silent"]})
    jump = clips.pattern(rate=25, seconds=4, more=",setpts='PTS+gte(N,50)*3600/TB'")
    check(await analyze(make("jump.mkv", jump, "-fps_mode passthrough", clips.X264)), {"shot": [(0, 4)]})


async def test_a_revision_needs_no_source_and_its_findings_are_on_the_timeline(stack, scenes):
    asset = await stack.in_review(scenes, title="Scenes", profile={"video": {"passthrough": False}})
    store = stack.service.stores.private
    await store.delete(entry.key for entry in await store.list(f"{layout.source(asset.id, 1)}/parts"))
    outcome = await stack.client.call("analyze", asset_id=asset.id)
    check(outcome.findings, EXPECTED)
    totals = {"seconds": 12, "shots": 4, "black_seconds": 3, "frozen_seconds": 3, "silent_seconds": 5}
    assert outcome.output == pytest.approx(totals, abs=0.05)

    async with chromium() as browser:
        me = Visitor(await browser.new_page(), stack.url)
        await me.sign_in(stack.token, f"review/{asset.id}")
        await me.reviews("Scenes")
        await me.press("Space")
        track, mark = await me.page.locator(".track").bounding_box(), me.button("Black picture at 0:06")
        drawn = await mark.bounding_box()
        assert (drawn["x"] - track["x"], drawn["width"]) == pytest.approx([track["width"] / n for n in (2, 4)], abs=3)
        await mark.click()
        await me.media("m.currentTime == 6")
        await expect(me.page.locator(".findings li")).to_have_count(4)  # the storyboard's blank is not told as well
        await me.page.get_by_text("Shots (4)").click()
        await me.sees("Shot 4", "details .findings")
        await me.check_access()
        assert me.errors == []
