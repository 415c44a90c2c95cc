import random

import pytest
from aiohttp import web

from rushes.media.reader import serve
from rushes.media.runner import Runner
from rushes.model.errors import Code, RushesError
from tests.support.clips import X264, pattern, tone
from tests.support.servers import web_server
from tests.support.tools import tool
from workers import toolchain


async def refused(transcode, path, **profile):
    with pytest.raises(RushesError) as caught:
        await transcode(path, **profile)
    return caught.value


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", Code.EMPTY),
        (b"Dear editor,\n" * 500, Code.NOT_MEDIA),
        (b"%PDF-1.7\n" + random.Random(1).randbytes(50_000), Code.NOT_MEDIA),
        (bytes(50_000), Code.NOT_MEDIA),
    ],
    ids=["empty", "text", "pdf", "zeros"],
)
async def test_what_is_no_media(transcode, tmp_path, content, code):
    (tmp_path / "a.mp4").write_bytes(content)
    assert (await refused(transcode, tmp_path / "a.mp4")).code == code


@pytest.mark.parametrize(("name", "options"), [("a.jpg", ""), ("a.avif", "-c:v libsvtav1")])
async def test_a_photo_is_no_media(make, transcode, name, options):
    assert (await refused(transcode, make(name, pattern(), "-frames:v 1", options))).code == Code.NOT_MEDIA


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("index_last.mp4", X264),
        ("index_first.mp4", f"{X264} -movflags faststart"),
        ("fragments.mp4", f"{X264} -g 30 -movflags frag_keyframe+empty_moov"),
        ("a.mkv", X264),
        ("a.avi", ""),
        ("a.flv", X264),
        ("a.wmv", ""),
        ("a.mxf", ""),
        ("rf64.wav", "-vn -rf64 always"),
        ("a.gif", "-an"),
        *((f"a.{kind}", "-vn") for kind in ("wav", "w64", "caf", "aiff", "flac", "mp3", "opus", "m4a")),
    ],
)
async def test_a_file_cut_short_is_refused(make, transcode, name, options):
    source = make(name, pattern("160x90", 25, 4), tone(4), options)
    whole = source.read_bytes()
    assert (await transcode(source, plan_only=True)).facts.seconds == pytest.approx(4, abs=0.11)
    for share in (0.5, 0.97):
        source.write_bytes(whole[: int(len(whole) * share)])
        error = await refused(transcode, source, plan_only=True)
        assert (error.code, "cut short" in error.message) == (Code.TRUNCATED, True), share


async def test_an_encrypted_file_is_refused(make, transcode):
    cenc = f"-encryption_scheme cenc-aes-ctr -encryption_key {'1' * 32} -encryption_kid {'2' * 32}"
    assert (await refused(transcode, make("a.mp4", pattern(), tone(2), X264, cenc))).code == Code.ENCRYPTED


async def test_an_unknown_codec_is_refused(make, transcode):
    source = make("a.avi", pattern(), tone(2), "-c:v mpeg4")
    source.write_bytes(source.read_bytes().replace(b"FMP4", b"ZZZZ"))
    error = await refused(transcode, source)
    assert (error.code, "ZZZZ" in error.message) == (Code.UNDECODABLE, True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", f"{X264} -g 30 -movflags faststart"),
        ("a.mkv", X264),
        ("a.avi", ""),
        ("a.ogg", "-vn"),
        ("a.m4a", "-vn -movflags faststart"),
    ],
)
async def test_a_download_whose_tail_was_never_written_is_refused(make, transcode, name, options):
    source = make(name, pattern("160x90", seconds=6), tone(6), options)
    whole = source.read_bytes()
    source.write_bytes(whole[: len(whole) * 2 // 3].ljust(len(whole), b"\0"))
    assert (await refused(transcode, source, video={"passthrough": False})).code in (Code.UNDECODABLE, Code.TRUNCATED)


async def test_a_broadcast_that_goes_on_in_another_stream_is_refused(make, transcode, tmp_path):
    parts = [make(f"{pid}.ts", pattern(seconds=8), X264, f"-mpegts_start_pid {pid}") for pid in (256, 512)]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert "another stream" in (await refused(transcode, tmp_path / "all.ts")).message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-f lavfi -i color=s=8200x8200:d=1:r=1 -c:v mjpeg", "8200x8200"),
        (f"{pattern('16x16', '1/3600', 30 * 3600)} {X264}", "hours"),
        (f"{pattern('16x16', 2000, 0.1)} {X264}", "frames a second"),
        (f"{tone(0.1)} {'-map 0 ' * 65} -c:a pcm_s16le", "65 audio tracks"),
    ],
    ids=["pixels", "duration", "rate", "tracks"],
)
async def test_limits(make, transcode, arguments, cause):
    error = await refused(transcode, make("a.nut", arguments))
    assert (error.code, cause in error.message) == (Code.OVER_LIMIT, True)


async def test_a_profile_that_does_not_fit_says_why(make, transcode):
    source = make("a.mp4", pattern(), X264)
    assert "ends at 2.0 s" in (await refused(transcode, source, trim={"start": 3})).message
    assert "has none" in (await refused(transcode, source, video=None)).message


async def test_a_playlist_posing_as_a_video_opens_nothing(make, transcode, tmp_path):
    secret, asked = make("secret.ts", pattern(), X264), []

    async def handler(request):
        asked.append(request.path)
        return web.Response(body=secret.read_bytes())

    async with web_server(handler) as url:
        for target in (secret, f"file://{secret}", f"{url}/secret.ts", "secret.ts"):
            for script in (
                f"ffconcat version 1.0\nfile '{target}'\n",
                f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{target}\n#EXT-X-ENDLIST\n",
                '<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static" '
                'profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period><AdaptationSet contentType="video">'
                f'<Representation id="1"><BaseURL>{target}</BaseURL></Representation></AdaptationSet></Period></MPD>',
            ):
                (tmp_path / "x.mp4").write_text(script)
                assert (await refused(transcode, tmp_path / "x.mp4")).code == Code.NOT_MEDIA
    assert asked == []


async def test_a_read_that_breaks_is_an_error_and_not_the_end_of_the_file(make, tmp_path):
    data = make("a.ts", pattern(), X264).read_bytes()

    class Breaking:
        size = len(data)

        async def read(self, start, end):
            yield data[start : len(data) // 2]
            raise RushesError(Code.STORAGE_ERROR)

    with pytest.raises(RushesError) as caught:
        async with serve(Breaking(), lambda: None) as url:
            await Runner(tool(toolchain.FFMPEG), tmp_path).run(["-i", url, "-f", "null", "-"])
    assert caught.value.code == Code.STORAGE_ERROR
