"""What must not be encoded on a card. The cores stand in for it here; tests/card needs a real one."""

import pytest

from rushes.media import filters, gpu
from rushes.model.errors import RushesError
from tests.support import judge
from tests.support.clips import X264, numbered
from tests.support.transcode import transcoder

BT709 = ",setparams=colorspace=bt709"


@pytest.fixture
def offered(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "INPUT", {})
    monkeypatch.setattr(gpu, "scaled", filters.scaled)
    monkeypatch.setattr(gpu, "downloaded", lambda frames: frames)
    transcode, card = transcoder(tmp_path, "nvdec"), {"queue": "gpu", "passthrough": False}
    return lambda source, plan_only=False, **video: transcode(source, plan_only=plan_only, video=card | video)


@pytest.fixture
def changing(make, tmp_path):
    """Two seconds, of which the second went through some more filters."""

    def made(name, more):
        parts = [
            make(f"{n}.h264", numbered(10, 2, f"{BT709},trim={n}:{n + 1}{own}"), "-c:v libx264 -bf 0 -g 5")
            for n, own in enumerate(("", more))
        ]
        (tmp_path / "all.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
        return make(name, "-r 10 -i all.h264 -c copy -bsf:v setts=ts=N/10/TB")

    return made


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
async def test_steady_frames_pass(offered, changing, name):
    result = await offered(changing(name, ""))
    assert result.plan.video.device == "nvdec"
    assert judge.frame_numbers(result.rungs[0]) == list(range(20))


@pytest.mark.parametrize("more", [",scale=180:180", ",setsar=4/3", ",scale=out_range=pc"])
async def test_a_change_that_the_survey_sees_keeps_the_title_off_the_card(offered, changing, more):
    assert (await offered(changing("a.ts", more), plan_only=True)).video.device == "cpu"


async def test_full_range_stays_off_the_card_when_only_the_container_says_so(offered, make):
    make("a.h264", numbered(10, 1, BT709), X264, "-bf 0")
    source = make("a.mp4", "-i a.h264 -c copy -color_range pc -movflags write_colr")
    assert (await offered(source, plan_only=True)).video.device == "cpu"


@pytest.mark.parametrize(
    ("more", "seconds"), [(",scale=180:180", 4), (",scale=180:180", 1), (",scale=out_range=pc", 4)]
)
async def test_a_change_that_it_misses_fails_the_chunk(offered, changing, more, seconds):
    with pytest.raises(RushesError, match="picture"):
        await offered(changing("a.mp4", more), segment_seconds=seconds, chunk_seconds=seconds)


async def test_so_do_filters_that_start_anew(offered, changing, monkeypatch):
    monkeypatch.setattr(gpu, "INPUT", {"reinit_filter": 1})  # which a card's new pool of frames brings about
    with pytest.raises(RushesError, match="cannot follow"):
        await offered(changing("a.mp4", ",setparams=colorspace=smpte240m"))
