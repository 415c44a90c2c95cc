import asyncio

import numpy as np
import pytest

from tests.support import judge
from tests.support.clips import X264, pattern, tone
from tests.support.tools import ffmpeg, ffprobe

FULL = ("192k.mp3", "128k.mp3", "64k.mp3")


def decoded(path):
    return np.frombuffer(ffmpeg("-i", path, "-map", "0:a", "-ac", 1, "-f", "f32le", "-"), np.float32)


@pytest.mark.parametrize(("name", "codecs"), [("cover.mp3", "-c:v mjpeg"), ("cover.flac", "-c:v png")])
async def test_cover_art_is_no_video_and_tags_are_kept(make, transcode, name, codecs):
    tags = "-metadata 'title=Så; \"x\"=1' -metadata artist=Band -metadata track=3/12 -metadata location=Home"
    picture = "-map 0 -map 1 -disposition:v attached_pic"
    result = await transcode(make(name, tone(5), pattern("300x300", 1, 1), picture, codecs, tags))
    assert sorted(path.name for path in result.folder.iterdir()) == sorted([*FULL, "preview.mp3", "cover.jpg"])
    for mp3 in (*FULL, "preview.mp3"):
        found = ffprobe(result / mp3)
        sound, cover = found["streams"]
        assert mp3 == "preview.mp3" or sound["bit_rate"] == mp3.replace("k.mp3", "000")
        assert (cover["width"], cover["disposition"]["attached_pic"]) == (300, 1)
        found["format"]["tags"].pop("encoder", None)
        assert found["format"]["tags"] == {"title": 'Så; "x"=1', "artist": "Band", "track": "3/12"}
        assert len(decoded(result / mp3)) == 5 * 48000


async def test_an_mp3_without_a_header_gets_its_true_length(make, transcode):
    noise = "-f lavfi -i \"aevalsrc='gte(t,10)*(random(0)-0.5)':s=44100:d=20\""
    result = await transcode(make("noxing.mp3", noise, "-q:a 2 -write_xing 0"))
    assert result.plan.facts.seconds == pytest.approx(20, abs=0.1)
    for mp3 in FULL:
        assert b"Info" in (result / mp3).read_bytes()[:1000]
        assert float(ffprobe(result / mp3)["format"]["duration"]) == pytest.approx(20, abs=0.1)


async def test_an_album_plays_without_a_gap(make, transcode):
    joined = []
    for number, cut in enumerate(("end_sample=50001", "start_sample=50001")):
        track = make(f"{number}.flac", tone(3, 44100), f"-af atrim={cut},asetpts=N/SR/TB")
        joined.append(decoded(await transcode(track) / "192k.mp3"))
    whole = decoded(make("whole.flac", tone(3, 44100)))
    assert len(np.concatenate(joined)) == len(whole)
    assert np.abs(np.concatenate(joined) - whole)[49000:51000].max() < 0.02


async def test_the_preview_is_short_starts_where_asked_and_fades(make, transcode):
    rising = "-f lavfi -i \"aevalsrc='0.5*sin(2*PI*if(lt(t,5),300,900)*t)':s=44100:d=40\""
    result = await transcode(make("a.wav", rising), music={"preview_start": 6, "bitrates": [96]})
    assert 29.5 < float(ffprobe(result / "preview.mp3")["format"]["duration"]) <= 30
    sound = judge.samples(result / "preview.mp3")
    assert np.abs(np.fft.rfft(sound[:48000])).argmax() == 900
    levels = judge.levels(sound, 0.1)
    assert max(levels[0], levels[-1]) < np.median(levels) - 15


@pytest.mark.parametrize(("rate", "mp3_rate"), [(96000, 48000), (88200, 44100), (8000, 48000)])
async def test_any_sample_rate_gives_a_valid_mp3_and_an_exact_flac(make, transcode, rate, mp3_rate):
    source = make("a.flac", tone(2, rate), "-af volume=0.77 -ac 2 -sample_fmt s32")
    result = await transcode(source, music={"flac": True, "bitrates": [320]})
    [mp3] = ffprobe(result / "320k.mp3")["streams"]
    assert (int(mp3["sample_rate"]), mp3["bit_rate"]) == (mp3_rate, "320000")
    assert ffmpeg("-i", result / "lossless.flac", "-f", "s32le", "-") == ffmpeg("-i", source, "-f", "s32le", "-")


async def test_the_music_profile_takes_a_videos_sound(make, transcode):
    source = make("a.mp4", pattern(seconds=3), tone(3), X264)
    result = await transcode(source, video=None, trim={"start": 1, "end": 2.5})
    assert sorted(path.name for path in result.folder.iterdir()) == sorted([*FULL, "preview.mp3"])
    assert len(decoded(result / "128k.mp3")) == 1.5 * 48000


async def test_a_shop_publishes_only_the_preview(stack, make):
    asset = await stack.published(make("a.flac", tone(2)), profile={"music": {"public": "preview"}})
    assert list(asset.outputs) == ["preview"]
    assert await stack.public_keys(asset) == [f"{asset.id}/{asset.revision}/preview.mp3"]
    assert len(await asyncio.to_thread(decoded, asset.preview["192k"])) == 2 * 48000
