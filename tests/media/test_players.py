"""A browser judges the output."""

import pytest

from tests.support import clips
from tests.support.players import chromium, player_page
from tests.support.transcode import transcoder

SRT = "1\n00:00:01,000 --> 00:00:05,500\n<i>Hej</i> då & så\n"
FRAMES = [119, 120, 29, 30, 150]  # on both sides of two seams


@pytest.fixture(scope="module")
async def browser():
    async with chromium() as running:
        yield running


@pytest.fixture(scope="module")
async def titles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("titles")
    sounds = f"{clips.tone(6, pitch=300)} {clips.tone(6, pitch=900)} -map 0 -map 1 -map 2 -ac 6 -c:a ac3"
    languages = "-metadata:s:a:0 language=eng -metadata:s:a:1 language=ger"
    source = clips.maker(folder)("a.mkv", clips.numbered(30, 6), sounds, languages, clips.X264)
    video = {"rungs": [180, 90], "segment_seconds": 1, "chunk_seconds": 1}
    transcode = transcoder(folder)
    return {
        kind: await transcode(source, [{"text": SRT, "language": "sv"}], video=video | {"hls_segments": kind})
        for kind in ("cmaf", "ts")
    }


@pytest.mark.parametrize(
    ("player", "segments", "manifest"),
    [
        ("hls.js", "cmaf", "master.m3u8"),
        ("hls.js", "ts", "master.m3u8"),
        ("shaka", "cmaf", "master.m3u8"),
        ("shaka", "cmaf", "manifest.mpd"),
    ],
)
async def test_it_plays_seeks_switches_and_shows_subtitles(browser, titles, player, segments, manifest):
    async with player_page(browser, titles[segments].folder) as page:
        # MPEG-TS has no edit list, so its clock starts when the first frame is decoded, two before it is shown.
        times = [(frame + (2.5 if segments == "ts" else 0.5)) / 30 for frame in FRAMES]
        seen = await page.evaluate("watch", {"name": player, "url": manifest, "times": times})
    assert seen["errors"] == []
    assert seen["frames"] == FRAMES
    assert seen["cue"] == "Hej då & så"
    assert seen["ranges"] == 1
    assert seen["duration"] == pytest.approx(6, abs=0.15)
