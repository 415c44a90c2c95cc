"""Every frame once and in order, when a card decodes."""

import asyncio
from fractions import Fraction

import numpy as np
import pytest

from rushes.temporal import pollers
from tests.support import judge
from tests.support.clips import X264, numbered, tone
from tests.support.stack import eventually

SEAMS = {"rungs": [180, 90], "segment_seconds": 1, "chunk_seconds": 1}
BT709 = ",setparams=colorspace=bt709"
OPEN_GOP = f"{X264} -x264-params open-gop=1:keyint=48:min-keyint=48:scenecut=0:bframes=4:b-adapt=0"
X265 = "-c:v libx265 -preset ultrafast -x265-params keyint=40:log-level=none"


def assert_numbers(result, expected):
    assert [judge.frame_numbers(rung) for rung in result.rungs] == [list(expected)] * 2


@pytest.mark.parametrize(
    ("name", "rate", "frames", "options"),
    [
        ("opengop.mp4", "30", 150, OPEN_GOP),
        ("ntsc.mkv", "24000/1001", 100, f"{X264} -g 37"),
        ("opengop.ts", "30000/1001", 151, OPEN_GOP),
        ("no_pts.avi", "30", 120, f"{X264} -g 40 -c:a pcm_s16le"),
        ("refresh.mp4", "30", 120, f"{X264} -bf 0 -g 40 -intra-refresh 1"),
        ("many_references.mp4", "30", 120, f"{X264} -refs 16 -bf 16 -b_strategy 0"),
        ("hevc.mov", "50", 200, X265),
        ("hevc.ts", "25", 100, X265),
        ("one_frame.mp4", "25", 1, X264),
    ],
)
async def test_every_frame_once_and_in_order(make, on_card, name, rate, frames, options):
    seconds = float(frames / Fraction(rate))
    source = make(name, numbered(rate, seconds + 1, f"{BT709},trim=end_frame={frames}"), tone(seconds), options)
    assert_numbers(await on_card(source, SEAMS), range(frames))


async def test_frames_are_held_and_dropped_as_on_the_cpu(make, on_card, transcode):
    select = ",select='gte(t,0.5)*(lt(t,1)+gte(t,2.5)*not(mod(n,5))+between(t,4,4.5))'"
    source = make("vfr.mkv", numbered(60, 5, BT709 + select), tone(6), "-fps_mode passthrough -g 20", X264)
    expected = judge.frame_numbers((await transcode(source, video=SEAMS)).rungs[0])
    assert_numbers(await on_card(source, SEAMS), expected)


async def test_an_edit_list_and_a_trim(make, on_card):
    make("whole.mp4", numbered(30, 5, BT709), X264, "-g 100")
    source = make("cut.mp4", "-ss 1.5 -i whole.mp4 -c copy")
    assert_numbers(await on_card(source, SEAMS, trim={"start": 0.5, "end": 3}), range(60, 135))


async def test_new_headers_on_the_way(stack, make, tmp_path, device):
    """The decoder may then start anew, with another pool of frames, which sends the title to the CPU."""
    parts = [
        make(f"{n}.ts", numbered(30, 4, f"{BT709},trim={2 * n}:{2 * n + 2}"), X264, options, "-g 15 -copyts")
        for n, options in enumerate(("-refs 1 -profile:v main", "-refs 6"))
    ]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    await eventually(lambda: pollers(stack.temporal, "gpu"))
    asset = await stack.published(tmp_path / "all.ts", profile={"video": {"queue": "gpu", "passthrough": False}})
    assert await asyncio.to_thread(judge.frame_numbers, asset.outputs["hls"]) == list(range(120))


async def test_beside_a_copied_rung(make, on_card):
    source = make("a.mp4", numbered(30, 4, BT709), X264, "-g 30 -sc_threshold 0")
    result = await on_card(source, SEAMS | {"passthrough": True})
    assert result.plan.video.rungs[0].copied
    assert_numbers(result, range(120))


@pytest.mark.parametrize("codec", ["hevc", "av1"])
async def test_a_rung_can_have_its_own_codec(make, on_card, codec):
    source = make("a.mp4", numbered(30, 2, BT709), X264)
    assert_numbers(await on_card(source, SEAMS | {"rungs": [{"size": 180, "codec": codec}, 90]}), range(60))


async def test_a_shared_analysis(make, on_card):
    source = make("a.mp4", numbered(30, 2, BT709 + ",scale=1280:720:flags=neighbor"), X264)
    result = await on_card(source, {"rungs": [720, 180], "preset": "faster", "shared_analysis": True})
    assert_numbers(result, range(60))


async def test_a_gpu_worker_takes_a_title_through_to_its_publishing(stack, make, device):
    source = make("a.mp4", numbered(30, 4, BT709), tone(4), X264)
    [worker, *_] = await eventually(lambda: pollers(stack.temporal, "gpu"))
    assert f"device={device}" in worker
    asset = await stack.published(source, profile={"video": SEAMS | {"queue": "gpu", "passthrough": False}})
    assert "fallback" not in await stack.kinds(asset)
    events = (await stack.run(asset).fetch_history()).events
    queues = [event.activity_task_scheduled_event_attributes.task_queue.name for event in events]
    assert np.char.startswith(queues, "gpu").sum() == 4
    assert await asyncio.to_thread(judge.frame_numbers, asset.outputs["hls"]) == list(range(120))
