"""Where the encoder's effort is saved: on a still picture, and by an analysis that rungs share."""

import numpy as np
import pytest

from rushes.media import passes, video_plan
from rushes.media.analysis import Analysis
from rushes.media.encoders import still_options
from rushes.media.runner import Runner
from rushes.model.base import parse
from rushes.model.errors import RushesError
from rushes.model.profile import Profile
from tests.support import judge
from tests.support.clips import X264, numbered, pattern
from tests.support.tools import ffprobe

SECONDS = {"segment_seconds": 1, "chunk_seconds": 1, "passthrough": False}
SHARED = {"rungs": [180, 120, 90], "preset": "medium", "shared_analysis": True, "passthrough": False}
BT709 = ",setparams=colorspace=bt709"  # so that no colours are converted
BURST = ",noise=alls=80:allf=t:enable='gte(t,3)'"
NOISY_FROM_2_S = ",noise=alls=60:allf=t:enable='gte(t,2)'"


@pytest.fixture
def followers(monkeypatch):
    """For each ffmpeg that encodes the 180p rung, whether that follows."""
    seen, run = [], Runner.run

    async def watched(self, arguments, **options):
        if "180p.mp4" in arguments:
            seen.append(any("pass=2:stats=180p" in word for word in arguments))
        return await run(self, arguments, **options)

    monkeypatch.setattr(Runner, "run", watched)
    return seen


def decibels(rung, source):
    made, wanted = (judge.pictures(path, 320, 180)[0].astype(float) for path in (rung, source))
    return 10 * np.log10(255**2 / np.mean((made - wanted) ** 2))


def sizes(rung):
    return [int(packet["size"]) for packet in ffprobe(rung, "-show_entries packet=size")["packets"]]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
async def test_still_and_moving_chunks_make_one_rung(make, transcode, name):
    """The picture stands still from just before the second second until the fourth."""
    picture = pattern("1280x720", 10, 1.5, f",loop=25:1:5,setpts=N/10/TB{BT709}")
    source = make(name, picture, X264, "-x264-params keyint=100:scenecut=0")
    result = await transcode(source, video=SECONDS | {"rungs": [720]})
    assert [bool(chunk.stillness) for chunk in result.plan.video.chunks] == [False, True, True, False]
    assert decibels(result.rungs[0], source) > 45


@pytest.mark.parametrize(("inset", "crf", "still"), [("160:90", 22, True), ("640:360", 44, False)])
async def test_pixels_tell_a_speaker_beside_slides_from_a_coarse_film(make, transcode, monkeypatch, inset, crf, still):
    grades = []
    monkeypatch.setattr(video_plan, "_WORTH_A_LOOK", 0)  # as if the picture were large
    monkeypatch.setattr(passes, "still_options", lambda *given: grades.append(given[-1]) or still_options(*given))
    zoom = "mandelbrot=s=160x90,trim=end_frame=50,loop=1:50,setpts=N/25/TB"
    picture = f"smptebars=s=640x360:d=4[a];{zoom},scale={inset}[b];[a][b]overlay=shortest=1{BT709}"
    source = make("a.mp4", f'-f lavfi -i "{picture}"', X264, f"-crf {crf} -g 30")
    result = await transcode(
        source, video={"rungs": [360], "segment_seconds": 2, "chunk_seconds": 2, "passthrough": False}
    )
    assert [chunk.look_at is not None for chunk in result.plan.video.chunks] == [True, True]
    assert grades == [1, 1] * still
    assert decibels(result.rungs[0], source) > 40


async def test_a_burst_in_a_still_chunk_keeps_to_the_cap(make, transcode):
    source = make("a.mp4", numbered(10, 4, ",trim=end_frame=1,loop=39:1,setpts=N/10/TB,scale=1280:720" + BURST), X264)
    rungs = [{"size": 360, "max_kbps": 200}]
    result = await transcode(source, video={"rungs": rungs, "passthrough": False})
    assert [chunk.stillness for chunk in result.plan.video.chunks] == [3]
    assert len(burst := sizes(result.rungs[0])[29:]) == 11
    assert 8 * sum(burst) <= 200_000 * (1.1 + 2)  # its seconds, and the buffer's two


@pytest.mark.parametrize(("preset", "rate"), [("veryfast", 60), ("medium", 25), ("slower", 5)])
async def test_a_follower_has_the_quality_and_the_size_of_its_crf(make, transcode, followers, preset, rate):
    source = make("a.mp4", pattern(rate=rate, seconds=50 / rate, more=BT709), X264, "-crf 10")
    video = SHARED | {"preset": preset, "chunk_seconds": 60}
    shared, alone = [(await transcode(source, video=video | {"shared_analysis": on})).rungs[0] for on in (True, False)]
    assert followers == [True, False]
    assert decibels(shared, source) == pytest.approx(decibels(alone, source), abs=1)
    assert sum(sizes(shared)) == pytest.approx(sum(sizes(alone)), rel=0.2)


async def test_followers_keep_every_frame_where_a_keyframe_misleads(make, transcode, followers):
    source = make("a.mp4", numbered(30, 3), X264, "-bf 0 -g 20 -intra-refresh 1")
    rungs = [180, {"size": 144, "codec": "hevc"}, 120, 90]
    result = await transcode(source, video=SHARED | SECONDS | {"rungs": rungs})
    assert followers == [True] * 3
    assert [judge.frame_numbers(rung) for rung in result.rungs] == [list(range(90))] * len(result.rungs)


@pytest.mark.parametrize("foreseen", [True, False])
async def test_a_rung_that_needs_its_cap_does_not_follow(make, transcode, followers, monkeypatch, foreseen):
    if not foreseen:
        monkeypatch.setattr(Analysis, "suits", lambda *_: True)
    source = make("a.mp4", pattern(rate=25, seconds=4, more=NOISY_FROM_2_S), X264, "-crf 10")
    rungs = [{"size": 180, "max_kbps": 400}, {"size": 160, "max_kbps": 9000}]
    result = await transcode(source, video=SHARED | {"rungs": rungs, "segment_seconds": 2, "chunk_seconds": 2})
    assert sorted(followers) == ([False, True] if foreseen else [False, True, True])
    assert len(noisy := sizes(result.rungs[0])[50:]) == 50
    assert 8 * sum(noisy) <= 400_000 * (2 + 2)  # two seconds, and the buffer's two


async def test_a_source_that_is_dear_to_decode_is_decoded_once(make, transcode, followers):
    await transcode(make("a.mp4", pattern("640x360", seconds=0.5), X264), video=SHARED)
    assert followers == [False]


def test_the_fastest_presets_have_no_analysis_worth_sharing():
    with pytest.raises(RushesError, match="needs the preset veryfast"):
        parse(Profile, {"video": {"shared_analysis": True}}, "profile")
