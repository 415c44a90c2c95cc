"""Encoding before the source is whole, and not encoding the same source twice."""

import asyncio
from itertools import pairwise

import pytest
from aiohttp import web

from rushes.client import AsyncClient, mp4
from rushes.gateway import uploads
from rushes.media import inputs
from rushes.model import limits
from rushes.model.errors import RushesError
from rushes.storage import receipts
from tests.support import clips, judge
from tests.support.servers import web_server
from tests.support.stack import eventually
from tests.support.tools import ffprobe
from tests.workflows.test_transcode import summaries
from workflows import transcode

PROFILE = {"video": {"rungs": [90], "segment_seconds": 2, "chunk_seconds": 6, "passthrough": False}}
BT709 = ",setparams=colorspace=bt709"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    make = clips.maker(tmp_path_factory.mktemp("sources"))
    padded = "-b:v 150k -maxrate 150k -bufsize 150k -nal-hrd cbr"  # larger than what ffmpeg reads in one go
    make(
        "index_last.mp4", clips.numbered(10, 24, BT709), clips.beeping(24), clips.X264, "-g 20 -sc_threshold 0", padded
    )
    return lambda name, options="": make(f"new-{name}", "-i index_last.mp4 -c copy", options)


@pytest.fixture
def encoded(monkeypatch):
    """The tasks that were really encoded."""
    keep, kept = receipts.keep, []

    async def keep_and_note(store, task, *rest):
        await keep(store, task, *rest)
        kept.append(task.rpartition("/")[2])

    monkeypatch.setattr(receipts, "keep", keep_and_note)
    # These files are far smaller and quicker than those for which all this is done.
    monkeypatch.setattr(inputs, "_READ_ON", 1)
    monkeypatch.setattr(mp4, "_WORTHWHILE", 0)
    monkeypatch.setattr(uploads, "_ANNOUNCE_AFTER", 0)
    return kept


async def send(stack, asset, data, offset=0, path=""):
    method, headers = "PUT" if path else "PATCH", {"Upload-Offset": str(offset)}
    assert (await stack.http(method, f"/v1/assets/{asset.id}/source{path}", data=data, headers=headers)).status == 204


async def watchable(stack, asset):
    async def look():
        return (await stack.client.get(asset.id)).preview.get("hls")

    return await eventually(look, 20)


async def assert_right(stack, asset):
    url = (await stack.reach(asset, "in_review")).preview["hls"]
    assert await asyncio.to_thread(judge.frame_numbers, url) == list(range(240))
    assert await asyncio.to_thread(judge.beep_times, url) == pytest.approx(range(24), abs=0.02)


@pytest.mark.parametrize(
    ("name", "options", "video"),
    [
        ("index_last.mp4", "", {}),
        ("copied.mp4", "-movflags faststart", {"passthrough": True, "rungs": [180, 90]}),
        ("fragments.mp4", "-movflags frag_keyframe+delay_moov", {}),
        ("a.mkv", "", {}),
        ("a.ts", "", {}),
    ],
)
async def test_chunks_are_encoded_while_the_upload_goes_on(stack, sources, encoded, name, options, video):
    path = sources(name, options)
    data, cut = path.read_bytes(), path.stat().st_size * 7 // 10
    asset = await stack.submit(len(data), profile={"video": PROFILE["video"] | video})
    if tail := mp4.trailing_index(path):
        await send(stack, asset, tail, path="/tail")
    await send(stack, asset, data[:cut])

    playlist = await stack.http("GET", (await watchable(stack, asset)).replace("master", "90p/index"))
    assert b"1.m4s" in playlist.body and b"ENDLIST" not in playlist.body
    await eventually(lambda: {"chunk-0", "chunk-1", "sound-0"} <= set(encoded), 20)
    with pytest.raises(RushesError, match="uploading, not in review"):
        await stack.client.approve(asset.id, "growing")

    await send(stack, asset, data[cut:], cut)
    await assert_right(stack, asset)
    assert len(encoded) == len(set(encoded))


async def test_frames_that_arrive_out_of_order_by_seconds_are_waited_for(stack, make, encoded):
    slides = clips.numbered(10, 24, ",select='lt(t,6)+not(mod(n,30))'")
    source = make("a.mkv", slides, "-fps_mode vfr -x264-params b-adapt=0:scenecut=0", clips.X264)
    packets = ffprobe(source, "-show_packets")["packets"]
    data, cut = source.read_bytes(), next(int(b["pos"]) for a, b in pairwise(packets) if a["pts"] == 18_000)
    asset = await stack.submit(len(data), profile=PROFILE)
    await send(stack, asset, data[:cut])

    async def rounds():
        events = (await stack.run(asset).fetch_history()).events
        return sum(b"what has arrived" in event.user_metadata.summary.data for event in events) >= 3

    await eventually(rounds, 20)
    await send(stack, asset, data[cut:], cut)
    shown = await asyncio.to_thread(judge.frame_numbers, (await stack.reach(asset, "in_review")).preview["hls"])
    assert shown[:211] == [number if number < 60 else number // 30 * 30 for number in range(211)]


async def test_work_that_rested_on_a_false_tail_is_thrown_away(stack, sources, encoded):
    path = sources("a.mp4")
    data, cut = path.read_bytes(), path.stat().st_size * 7 // 10
    asset = await stack.submit(len(data), profile=PROFILE)
    await send(stack, asset, mp4.trailing_index(path).replace(b"Lavf", b"Fake"), path="/tail")
    await send(stack, asset, data[:cut])
    await watchable(stack, asset)
    await send(stack, asset, data[cut:], cut)
    await assert_right(stack, asset)
    assert encoded.count("chunk-0") == 2


async def test_a_tail_may_be_larger_than_other_requests(stack, sources):
    path = sources("a.mp4")
    with path.open("ab") as file:
        file.write(limits.REQUEST_BYTES.to_bytes(4) + b"free" + bytes(limits.REQUEST_BYTES - 8))
    assert len(mp4.trailing_index(path)) > limits.REQUEST_BYTES
    await stack.in_review(path, profile=PROFILE)


async def test_a_url_is_encoded_while_it_is_fetched_but_a_wrong_checksum_still_suspends(stack, sources, encoded):
    data = sources("a.mkv").read_bytes()

    async def slowly(request):
        reply = web.StreamResponse()
        await reply.prepare(request)
        for at in range(0, len(data), 4096):
            await reply.write(data[at : at + 4096])
            await asyncio.sleep(0 if "chunk-0" in encoded or at < len(data) / 2 else 0.4)
        return reply

    async with web_server(slowly) as url:
        asset = await stack.submit(url, {"refetches": 0}, profile=PROFILE, sha256="0" * 64)
        asset = await stack.reach(asset, "suspended")
    assert "chunk-0" in encoded
    assert (asset.revision, asset.preview) == (None, {})


async def test_a_long_source_shows_its_opening_before_it_is_indexed(stack, sources, encoded, monkeypatch):
    monkeypatch.setattr(transcode, "_LONG_SOURCE", 0)
    asset = await stack.submit(sources("a.mp4"), profile=PROFILE)
    await assert_right(stack, asset)
    assert "plan what has arrived" in await summaries(stack, asset)
    assert len(encoded) == len(set(encoded))


async def test_the_same_source_is_reviewed_anew_but_not_encoded_again(stack, clip, encoded):
    first = await stack.published(clip, profile={"reuse": True})
    encoded.clear()
    second = await stack.in_review(clip, profile={"reuse": True})
    assert (encoded, second.decision) == ([], None)

    await stack.client.delete(first.id)
    assert await asyncio.to_thread(judge.frame_numbers, second.preview["hls"]) == list(range(60))

    async with AsyncClient(stack.url, await stack.key("admin", tenant="other")) as client:
        await client.wait((await client.submit(clip)).id, "in_review")
    assert "chunk-0" in encoded
