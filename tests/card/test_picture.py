"""A card gives the picture that the CPU gives, or leaves the title to the CPU."""

import asyncio

import numpy as np
import pytest

from rushes.temporal import pollers
from tests.support import judge
from tests.support.clips import X264, pattern
from tests.support.stack import eventually
from tests.support.tools import ffprobe

FINE = {"rungs": [720, 480, 360], "crf": 14}
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none"
BT709 = ",setparams=colorspace=bt709"
TAGS = ("width", "height", "pix_fmt", "sample_aspect_ratio", "color_range", "color_space", "color_transfer")


def assert_alike(made, expected):
    """By rows and columns too, since a card's padding shows at an edge."""
    ours, theirs = (ffprobe(each)["streams"][0] for each in (made, expected))
    assert [ours.get(tag) for tag in TAGS] == [theirs.get(tag) for tag in TAGS]
    ours, theirs = (judge.pictures(each, ours["width"], ours["height"], "rgb24")[0] for each in (made, expected))
    error = np.abs(ours.astype(np.int16) - theirs).reshape(-1, *ours.shape[-3:]).mean(axis=3, dtype=np.float32)
    assert error.mean(axis=(1, 2)).max() < 3
    assert max(error.mean(axis=(0, 1))[[0, -1]].max(), error.mean(axis=(0, 2))[[0, -1]].max()) < 6


@pytest.mark.parametrize(
    ("size", "more", "options"),
    [
        ("1280x720", "", X264),
        ("1920x1080", "", X264),
        ("1920x1080", "", X265),
        ("1366x766", "", X264),
        ("1080x1920", "", X264),
        ("3840x2160", "", X264),
        ("1440x1080", ",setsar=4/3", X264),
    ],
)
async def test_the_picture_is_the_cpus(make, on_card, transcode, size, more, options):
    source = make("a.mp4", pattern(size, 10, 1, more), options)
    made, expected = await on_card(source, FINE), await transcode(source, video=FINE | {"passthrough": False})
    for pair in zip(made.rungs, expected.rungs, strict=True):
        assert_alike(*pair)
    assert_alike(made / "storyboard/0-0.jpg", expected / "storyboard/0-0.jpg")


@pytest.mark.parametrize(
    ("name", "more", "options"),
    [
        ("full.mp4", ",scale=out_range=pc", "-c:v libx264 -preset veryfast"),
        ("full_hevc.mp4", ",scale=out_range=pc", X265),
        ("full_by_container.mkv", "", f"{X264} -bsf:v h264_metadata=video_full_range_flag=0 -color_range pc"),
        ("cropped.mp4", "", f"{X264} -bsf:v h264_metadata=crop_left=64:crop_top=40"),
        ("cropped_hevc.mp4", "", f"{X265} -bsf:v hevc_metadata=crop_left=64:crop_top=40"),
        ("cropped_below.mp4", "", f"{X264} -bsf:v h264_metadata=crop_right=64:crop_bottom=40"),
        ("lossless.mp4", "", f"{X264} -qp 0"),
        ("tiny.mp4", BT709 + ",scale=32:18", X264),
    ],
)
async def test_an_unusual_source_comes_out_as_on_the_cpu(stack, make, transcode, device, name, more, options):
    await assert_published_alike(stack, transcode, make(name, pattern("1280x720", 10, 1, BT709 + more), options))


@pytest.mark.parametrize("change", [",scale=1920:1080", ",scale=720:720,setsar=1", ",scale=out_range=pc"])
@pytest.mark.parametrize("chunk", [1, 4])
async def test_a_change_that_the_survey_misses(stack, make, transcode, tmp_path, device, change, chunk):
    parts = [
        make(f"{n}.h264", pattern("1280x720", 10, 1, BT709 + more), "-c:v libx264 -preset veryfast -bf 0")
        for n, more in enumerate(("", change, ""))
    ]
    (tmp_path / "all.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    source = make("all.mp4", "-r 10 -i all.h264 -c copy -tag:v avc3")
    await assert_published_alike(stack, transcode, source, segment_seconds=chunk, chunk_seconds=chunk)


async def assert_published_alike(stack, transcode, source, **more):
    await eventually(lambda: pollers(stack.temporal, "gpu"))
    video = {"rungs": [360], "crf": 14, "passthrough": False, **more}
    asset = await stack.published(source, profile={"video": video | {"queue": "gpu"}})
    await asyncio.to_thread(assert_alike, asset.outputs["hls"], (await transcode(source, video=video)).rungs[0])


async def test_fine_stripes_turn_grey_and_make_no_moire(make, on_card):
    stripes = "color=s=1920x1080:r=10:d=0.2,format=yuv420p,geq=lum='128+90*sin(2*X)':cb=128:cr=128"
    result = await on_card(make("a.mp4", f'-f lavfi -i "{stripes}"', X264), {"rungs": [360]})
    assert judge.pictures(result.rungs[0], 640, 360)[0][:, :, 8:-8].std() < 4


async def test_damage_is_told_to_the_reviewer(make, on_card, transcode):
    source = make("a.mp4", pattern("1280x720", 10, 4), X264, "-g 10")
    data, packet = bytearray(source.read_bytes()), ffprobe(source, "-show_packets")["packets"][14]
    data[int(packet["pos"]) : int(packet["pos"]) + 16] = b"\xff" * 16
    source.write_bytes(data)
    video = {"rungs": [360], "passthrough": False}
    assert (await on_card(source, video)).notes == (await transcode(source, video=video)).notes != ()
