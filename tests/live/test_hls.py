"""HLS in the forms that packagers write, and with the faults that servers have."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from rushes.model.errors import Code
from rushes.storage.live import hls
from tests.support import clips, judge
from tests.support.servers import web_server
from tests.support.stack import refusal
from tests.support.streams import programme, stretches
from tests.support.tools import ffmpeg

APART = "-map 0:v -map 0:a -master_pl_name index.m3u8 -var_stream_map 'v:0,agroup:a a:0,agroup:a,default:yes'"
FORMS = {
    "MPEG-TS": "index.m3u8",
    "byte ranges of one MP4": "-hls_segment_type fmp4 -hls_flags single_file index.m3u8",
    "AES-128": "-hls_enc 1 -hls_enc_key 0123456789abcdef -hls_enc_key_url index.m3u8.key index.m3u8",
    "sound apart": f"-hls_segment_type fmp4 {APART} %v.m3u8",
    "across the clock's wrap": f"-output_ts_offset {2**33 / 90_000 - 3} index.m3u8",
    "HEVC": "-c:v libx265 -x265-params keyint=30:open-gop=0:log-level=none -preset ultrafast index.m3u8",
    "not cut at keyframes": "-hls_time 0.7 -hls_flags split_by_time index.m3u8",
}


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    return clips.maker(tmp_path_factory.mktemp("brief"))("brief.mp4", *programme(3))


@pytest.fixture
def site(tmp_path, brief):
    @asynccontextmanager
    async def serve(form=FORMS["MPEG-TS"], edit=lambda text: text):
        ffmpeg(f"-i {brief} -c copy -f hls -hls_time 1 -hls_list_size 0 {form}", cwd=tmp_path)

        async def answer(request):
            if "to" in request.query:
                raise web.HTTPFound(request.query["to"])
            if not (path := tmp_path / request.path[1:]).exists():
                raise web.HTTPNotFound
            return web.Response(text=edit(path.read_text())) if path.suffix == ".m3u8" else web.FileResponse(path)

        async with web_server(answer) as url:
            yield f"{url}/index.m3u8"

    return serve


@pytest.mark.parametrize("form", FORMS)
async def test_no_frame_is_lost_or_repeated_though_another_worker_takes_over(site, deck, form):
    whole = False

    def growing(text):
        return text if whole else re.sub(r"(?s)(#EXTINF.*?#EXTINF.*?)#EXTINF.*", r"\1#EXT-X-ENDLIST\n", text)

    async with site(FORMS[form], edit=growing) as url:
        assert (await deck.record(url)).seconds < 2.1
        whole = True
        recorded = await deck.record(url)
    assert (recorded.ending, recorded.gaps) == ("ended", 0)
    assert stretches(await deck.file()) == [range(90)]


async def test_sound_without_a_container_is_placed_by_its_tag(site, deck, tmp_path):
    async with site(f"{APART} %v.m3u8", edit=lambda text: re.sub(r"(1\d)\.ts", r"\1.aac", text)) as url:
        for segment in tmp_path.glob("1?.ts"):
            start = int(
                judge.ffmpeg("-copyts -i", segment, "-c", "copy", "-f", "framecrc", "-")
                .split(b"\n0,")[1]
                .split(b",")[1]
            )
            frame = b"com.apple.streaming.transportStreamTimestamp\0" + start.to_bytes(8)
            tag = b"PRIV" + len(frame).to_bytes(4) + bytes(2) + frame
            sound = ffmpeg("-i", segment, "-c", "copy", "-f", "adts", "-")
            segment.with_suffix(".aac").write_bytes(b"ID3\4\0\0" + len(tag).to_bytes(4) + tag + sound)
        await deck.record(url)
    assert stretches(await deck.file()) == [range(90)]


async def test_radio_is_recorded(site, deck):
    async with site("-vn index.m3u8") as url:
        assert (await deck.record(url)).seconds == pytest.approx(3, abs=0.05)
    beeps = judge.beep_times(await deck.file())
    assert beeps[:3] - beeps[0] == pytest.approx([0, 1, 2], abs=0.002)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("index1.ts", "gone.ts", [(0, 30), (60, 90)]),
        ("index1.ts", "index.m3u8", [(0, 30), (60, 90)]),
        ("index1.ts", "#EXT-X-GAP\nindex1.ts", [(0, 30), (60, 90)]),
        ("index2.ts", "#EXT-X-DISCONTINUITY\nindex0.ts", [(0, 60), (0, 30)]),
        ("index2.ts", "index0.ts", [(0, 60), (0, 30)]),
    ],
)
async def test_a_break_is_closed(site, deck, old, new, expected):
    # With a BOM and CRLF, as an editor on Windows would save it.
    async with site(edit=lambda text: "\ufeff" + text.replace(old, new).replace("\n", "\r\n")) as url:
        assert (await deck.record(url)).gaps == 1
    assert stretches(await deck.file()) == [range(*each) for each in expected]


async def test_a_playlist_that_stands_still_is_gone_and_one_that_starts_over_is_followed(site, deck, monkeypatch):
    monkeypatch.setattr(hls, "_STALE", 0)
    first = 100

    def live(text):
        return text.replace("#EXT-X-ENDLIST", "").replace("SEQUENCE:0", f"SEQUENCE:{first}")

    async with site(edit=live) as url:
        assert (await deck.record(url)).ending == "gone"
        first = 0
        await deck.record(url)
    assert stretches(await deck.file()) == [range(90), range(90)]


async def test_another_stream_is_recorded_from_its_start_and_a_new_signature_repeats_nothing(site, deck, tmp_path):
    async with site() as url:
        (tmp_path / "other.m3u8").write_text((tmp_path / "index.m3u8").read_text())
        for each in (url, f"{url}?signature=new", url.replace("index", "other")):
            await deck.record(each)
    assert stretches(await deck.file()) == [range(90), range(90)]


async def test_a_playlist_that_lists_only_gaps_is_not_followed_for_ever(site, deck, monkeypatch):
    monkeypatch.setattr(hls, "_STALE", 0.4)
    numbers = iter(range(1000))
    gap = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:{}\n#EXT-X-GAP\n#EXTINF:1,\ngap.ts\n"
    async with site(edit=lambda _: gap.format(next(numbers))) as url, asyncio.timeout(20):
        assert await refusal(deck.record(url)) == Code.SOURCE_NOT_FOUND


@pytest.mark.parametrize(
    ("form", "tag", "code"),
    [
        ("-frames:v 3 -s 64x64 -c:v libvpx-vp9 -hls_segment_type fmp4 index.m3u8", "", Code.UNDECODABLE),
        ("index.m3u8", '#EXT-X-KEY:METHOD=SAMPLE-AES,URI="key"\n', Code.ENCRYPTED),
    ],
)
async def test_a_stream_that_cannot_be_stored_is_named_but_spoils_no_recording(site, decks, form, tag, code):
    async with site() as url:
        recorded = await (deck := decks()).record(url)
    async with site(form, edit=lambda text: text.replace("SEQUENCE:0\n", f"SEQUENCE:9\n{tag}")) as url:
        assert await refusal(decks().record(url)) == code
        assert await deck.record(url) == recorded.replace(ending="gone")


async def test_it_ends_at_a_limit_or_at_the_quota(site, decks, tmp_path):
    async with site() as url:
        recorded = await (deck := decks()).record(url, seconds=1.5)
        assert recorded.ending == "limit" and 1.5 <= recorded.seconds < 1.7
        assert await deck.record(url, seconds=1.5) == recorded
        assert stretches(await deck.file()) == [range(round(recorded.seconds * 30))]
        room = await deck.source.received()
        deck = decks()
        assert (await deck.record(url, room=room)).ending == "quota"
        assert 0 < await deck.source.received() <= room
        assert await refusal(decks().record(url, room=100)) == Code.QUOTA_EXCEEDED


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTINF:1,\n{far}/0.ts",
        "#EXTINF:1,\n/?to={far}/0.ts",
        "#EXTINF:1,\nfile://{folder}/index0.ts",
        '#EXT-X-MAP:URI="{far}/init.mp4"\n#EXTINF:1,\nindex0.ts',
        '#EXT-X-KEY:METHOD=AES-128,URI="{far}/key"\n#EXTINF:1,\nindex0.ts',
        "#EXT-X-STREAM-INF:BANDWIDTH=1\n{far}/variant.m3u8",
        '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="{far}/a.m3u8"\n#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a"\nplain.txt',
    ],
)
async def test_no_url_in_a_playlist_gets_past_the_guard(site, deck, tmp_path, playlist):
    called = []
    (tmp_path / "plain.txt").write_text("#EXTM3U\n#EXTINF:1,\nindex0.ts\n")
    async with (
        web_server(called.append, "127.0.0.2") as far,
        site(edit=lambda _: "#EXTM3U\n" + playlist.format(far=far, folder=tmp_path)) as url,
    ):
        assert await refusal(deck.record(url, wait_seconds=60)) == Code.SOURCE_NOT_ALLOWED
    assert not called


async def test_ffmpeg_follows_no_playlist_that_poses_as_a_segment(site, deck, tmp_path):
    called = []
    async with web_server(called.append, "127.0.0.2") as far, site() as url:
        for segment in tmp_path.glob("*.ts"):
            segment.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{far}/0.ts\n#EXT-X-ENDLIST\n")
        assert await refusal(deck.record(url)) == Code.SOURCE_NOT_FOUND
    assert not called
