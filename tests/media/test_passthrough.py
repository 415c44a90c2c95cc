"""A source's own picture and sound are used only where they play as well as an encode."""

import re

import numpy as np
import pytest

from tests.media.test_frames import OPEN_GOP, assert_numbers
from tests.media.test_picture import looks
from tests.media.test_sound import assert_in_sync
from tests.support import judge
from tests.support.clips import X264, beeping, flashing, numbered, pattern, tone
from tests.support.tools import ffmpeg, ffprobe

BT709 = ",setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709"
SEAMS = {"rungs": [180, 90], "segment_seconds": 2, "chunk_seconds": 2}


def decoded(path):
    return ffmpeg("-i", path, "-map", "0:v", "-fps_mode", "passthrough", "-f", "md5", "-")


@pytest.mark.parametrize("keyframes", ["-g 20", "-bf 0 -force_key_frames 0,0.4,3.1,3.5,4.9 -g 999"])
async def test_a_conforming_picture_is_copied_and_the_other_rungs_follow_its_keyframes(make, transcode, keyframes):
    source = make("a.mp4", numbered("30000/1001", 7, BT709), X264, "-sc_threshold 0", keyframes)
    result = await transcode(source, video=SEAMS)
    assert result.facts.copied == ("180p",)
    assert decoded(result.rungs[0]) == decoded(source)
    assert_numbers(result, range(210))
    assert len({rung.read_text() for rung in result.rungs}) == 1
    assert b"x264" in source.read_bytes() and b"x264" not in (result / "180p/1.m4s").read_bytes()


@pytest.mark.parametrize(
    ("options", "profile"),
    [
        (f"{X264} -g 150 -sc_threshold 0", {}),
        (OPEN_GOP, {}),
        (f"{X264} -g 30 -bf 0 -intra-refresh 1", {}),
        (f"{X264} -g 30 -level 5.1", {}),
        (f"{X264} -g 30 -vf setsar=4/3", {}),
        (f"{X264} -g 30 -vf select=n-70 -fps_mode passthrough", {}),
        (f"{X264} -g 30 -vf noise=alls=40:allf=t -b:v 2M", {}),
        (f"{X264} -g 30", {"trim": {"end": 3}}),
        (f"{X264} -g 30", {"video": {"passthrough": False}}),
    ],
    ids=["long_gop", "open_gop", "no_idr", "level", "anamorphic", "dropped_frame", "peak", "trim", "off"],
)
async def test_any_other_picture_is_encoded(make, transcode, options, profile):
    plan = await transcode(make("a.mp4", pattern(seconds=5, more=BT709), options), plan_only=True, **profile)
    assert plan.facts.copied == ()


async def test_a_picture_that_only_its_container_calls_full_range_is_encoded(make, transcode):
    untagged = make("untagged.mp4", "-f lavfi -i color=0x202020:s=1280x720:r=10:d=1,format=yuv420p", X264)
    assert (await transcode(untagged, plan_only=True)).facts.copied == ("720p",)
    source = make("a.mp4", "-i untagged.mp4 -c copy -color_range pc -colorspace bt709 -movflags +write_colr")
    source.write_bytes(re.sub(b"nclx.{7}", b"nclx\0\1\0\1\0\1\x80", source.read_bytes(), count=1, flags=re.S))
    assert ffprobe(source, "-show_streams")["streams"][0]["color_range"] == "pc"
    result = await transcode(source, video={"rungs": [720, 360]})
    assert result.facts.copied == ()
    for path in (*result.rungs, result / "poster.jpg"):
        assert np.abs(looks(path)[0] - looks(source)[0]).max() <= 2, path


async def test_that_same_source_is_copied_when_nothing_is_wrong(make, transcode):
    plan = await transcode(make("a.mp4", pattern(seconds=5, more=BT709), X264, "-g 30"), plan_only=True)
    assert plan.facts.copied == ("180p",)


@pytest.mark.parametrize(("rate", "channels"), [(44100, 2), (48000, 1)])
async def test_conforming_sound_is_copied_and_stays_in_sync(make, transcode, rate, channels):
    source = make("a.mp4", flashing(10, 42), beeping(42, rate), X264, f"-ac {channels}")
    result = await transcode(source)
    assert result.facts.copied == ("audio1",) and len(result.plan.pieces) > 2
    assert_in_sync(result, range(42))
    theirs, ours = (
        [p["size"] for p in ffprobe(each, "-select_streams a -show_packets")["packets"]]
        for each in (source, result.sound)
    )
    assert ours[-len(theirs) :] == theirs
    assert np.abs(judge.samples(result.sound)[:9600] - judge.samples(source)[:9600]).max() < 0.01


@pytest.mark.parametrize("options", ["-ac 6", "-b:a 320k -ac 2", "-ar 22050", "-c:a ac3"])
async def test_any_other_sound_is_encoded(make, transcode, options):
    noise = "-f lavfi -i anoisesrc=d=2:seed=1"
    assert (await transcode(make("a.mp4", pattern(), noise, X264, options), plan_only=True)).facts.copied == ()


async def test_a_rung_that_is_no_smaller_than_the_copied_one_is_left_out(make, transcode):
    source = make("a.mp4", pattern(seconds=3, more=BT709), tone(3), X264, "-g 30 -b:v 130k")
    result = await transcode(source, video={"rungs": [{"size": 180}, {"size": 144, "crf": 15}, 64]})
    assert result.facts.rungs == ("180p", "64p") == tuple(rung.parent.name for rung in result.rungs)
    assert "144p" not in (result / "manifest.mpd").read_text()


async def test_joined_files_of_two_sizes_are_encoded(make, transcode, tmp_path):
    for name, size in (("a.mp4", "320x180"), ("b.mp4", "160x90")):
        make(name, pattern(size, more=BT709), X264, "-g 30")
    (tmp_path / "list").write_text("file a.mp4\nfile b.mp4\n")
    assert (await transcode(make("c.mp4", "-f concat -i list -c copy"), plan_only=True)).facts.copied == ()


@pytest.mark.parametrize(("kind", "note"), [("v", "The picture between"), ("a", "Sound track 1 is damaged")])
async def test_a_damaged_track_is_encoded_after_all_and_named(make, stack, kind, note):
    source = make("a.mp4", numbered(25, 4, BT709), tone(4), X264, "-g 25 -bf 0")
    data = bytearray(source.read_bytes())
    for packet in ffprobe(source, f"-select_streams {kind} -show_packets")["packets"][55:60]:
        data[int(packet["pos"]) : int(packet["pos"]) + int(packet["size"])] = bytes(int(packet["size"]))
    source.write_bytes(data)
    asset = await stack.in_review(source)
    assert asset.facts.copied == ()
    assert [each[: len(note)] for each in asset.notes] == [note]
