"""Every frame once and in order, however the source is packed and the job is chunked."""

import struct
from fractions import Fraction

import numpy as np
import pytest

from tests.support import judge
from tests.support.clips import X264, numbered, pattern, tone
from tests.support.tools import ffprobe

SEAMS = {"rungs": [180, 90], "segment_seconds": 1, "chunk_seconds": 1}
OPEN_GOP = f"{X264} -x264-params open-gop=1:keyint=48:min-keyint=48:scenecut=0:bframes=4:b-adapt=0"


def assert_numbers(result, expected):
    for rung in result.rungs:
        assert judge.frame_numbers(rung) == list(expected)


@pytest.mark.parametrize(
    ("name", "rate", "frames", "options"),
    [
        ("opengop.mp4", "30", 360, OPEN_GOP),
        ("order.mp4", "30", 720, f"{X264} -g 30"),
        ("ntsc_ms_timebase.mkv", "24000/1001", 480, f"{X264} -g 37 -c:a flac"),
        ("opengop.ts", "30000/1001", 151, OPEN_GOP),
        ("wrapping.ts", "25", 125, f"{X264} -g 20 -output_ts_offset 95440"),
        ("late.m2ts", "25", 125, f"{X264} -g 20 -output_ts_offset 70000"),
        ("program.mpg", "25", 125, "-c:v mpeg2video -q:v 2 -bf 2 -g 15"),
        ("no_pts.avi", "30", 150, f"{X264} -g 40 -c:a pcm_s16le"),
        ("b_frames.avi", "25", 125, "-c:v mpeg4 -q:v 2 -bf 2 -c:a pcm_s16le"),
        ("refresh.mp4", "30", 150, f"{X264} -bf 0 -g 40 -intra-refresh 1"),
        ("hevc.mov", "50", 200, "-c:v libx265 -preset ultrafast -x265-params keyint=40:log-level=none"),
        ("fragments.mp4", "30", 120, f"{X264} -g 25 -movflags frag_keyframe+empty_moov"),
        ("live.webm", "30", 120, "-c:v libvpx -deadline realtime -g 25 -live 1"),
        ("flash.flv", "30", 120, f"{X264} -g 25"),
        ("windows.wmv", "30", 120, "-q:v 2"),
        ("broadcast.mxf", "25", 100, "-c:v mpeg2video -q:v 2 -bf 2"),
        ("one_frame.mp4", "25", 1, X264),
    ],
)
async def test_every_frame_once_and_in_order(make, transcode, name, rate, frames, options):
    seconds = float(frames / Fraction(rate))
    source = make(name, numbered(rate, seconds + 1, f",trim=end_frame={frames}"), tone(seconds), options)
    result = await transcode(source, video=SEAMS)
    assert len(result.plan.video.chunks) >= int(seconds)
    assert result.plan.video.rate == Fraction(rate)
    assert_numbers(result, range(frames))
    _, times = judge.pictures(result.rungs[0], 2, 2)
    np.testing.assert_allclose(times, np.arange(frames) / float(Fraction(rate)), atol=1e-3)


async def test_a_chunk_starts_at_its_own_keyframe(make, transcode, caplog):
    for name in ("a.mp4", "a.mkv", "a.ts"):
        result = await transcode(make(name, numbered(30, 4), X264, "-g 20 -sc_threshold 0"), video=SEAMS)
        assert all(chunk.seeks[0].time or chunk.seeks[0].position for chunk in result.plan.video.chunks[1:])
    assert "starting point" not in caplog.text


@pytest.mark.parametrize("codec", ["hevc", "av1"])
async def test_a_rung_can_have_its_own_codec(make, transcode, codec):
    source = make("a.mp4", numbered(30, 3), X264)
    result = await transcode(source, video=SEAMS | {"rungs": [{"size": 180, "codec": codec}, 90]})
    assert [ffprobe(rung)["streams"][0]["codec_name"] for rung in result.rungs] == [codec, "h264"]
    assert_numbers(result, range(90))


async def test_chunking_does_not_change_the_frames_of_a_variable_rate(make, transcode):
    select = ",select='lt(t,1)+gte(t,2.5)*not(mod(n,5))+between(t,4,4.5)'"
    source = make("vfr.mkv", numbered(60, 6, select), "-fps_mode passthrough -g 20", X264)
    chunked = judge.frame_numbers((await transcode(source, video=SEAMS)).rungs[0])
    whole = judge.frame_numbers((await transcode(source, video={"chunk_seconds": 60})).rungs[0])
    assert chunked == whole
    assert sorted(set(whole)) == judge.frame_numbers(source)


async def test_a_misdeclared_rate_is_measured(make, transcode):
    jitter = ",settb=1/90000,setpts='N*3000+mod(N*N*37,1499)'"
    options = "-fps_mode passthrough -enc_time_base 1/90000 -video_track_timescale 90000"
    result = await transcode(make("jitter.mp4", numbered(30, 6, jitter), options, X264), video=SEAMS)
    assert abs(result.plan.video.rate - 30) < 0.05
    assert_numbers(result, range(180))


async def test_a_high_rate_is_halved(make, transcode):
    result = await transcode(make("fast.mp4", numbered(120, 2), X264), video=SEAMS)
    assert result.plan.video.rate == 60
    assert set(np.diff(judge.frame_numbers(result.rungs[0]))) == {2}


@pytest.mark.parametrize("name", ["slides.mp4", "slides.mkv"])
async def test_each_slide_is_held_to_its_end(make, transcode, name):
    result = await transcode(make(name, numbered("1/5", 20), tone(20), X264))
    assert_numbers(result, np.repeat(range(4), 5))
    assert len(judge.samples(result.sound)) == pytest.approx(20 * 48000, abs=1024)


@pytest.mark.parametrize("name", ["jump.mkv", "jump.mp4", "jump.ts"])
async def test_a_jump_in_time_is_closed(make, transcode, name):
    jump = ",setpts='PTS+gte(N,60)*3600/TB'"
    result = await transcode(make(name, numbered(30, 4, jump), "-fps_mode passthrough -g 25", X264), video=SEAMS)
    assert_numbers(result, range(120))
    assert "Jumps in the source's timestamps were closed: 1." in result.notes


async def test_a_capture_that_starts_mid_gop_begins_at_its_first_keyframe(make, transcode, tmp_path):
    whole = make("whole.ts", numbered(30, 4), X264, "-g 30 -sc_threshold 0").read_bytes()
    positions = [int(packet["pos"]) for packet in ffprobe(tmp_path / "whole.ts", "-show_packets")["packets"]]
    (tmp_path / "cut.ts").write_bytes(whole[positions[10] :])
    assert_numbers(await transcode(tmp_path / "cut.ts", video=SEAMS), range(30, 120))


async def test_an_edit_list_is_honoured(make, transcode):
    make("whole.mp4", numbered(30, 4), tone(4), X264, "-g 100")
    assert_numbers(await transcode(make("cut.mp4", "-ss 1.5 -i whole.mp4 -c copy"), video=SEAMS), range(45, 120))


async def test_trim(make, transcode):
    source = make("a.mp4", numbered(30, 5), tone(5), X264, "-g 20")
    assert_numbers(await transcode(source, video=SEAMS, trim={"start": 1.5, "end": 4.1}), range(45, 123))


async def test_a_change_of_size_keeps_every_frame_and_the_largest_size(make, transcode, tmp_path):
    parts = [
        make(f"{n}.ts", numbered(30, 6, f",trim={2 * n}:{2 * n + 2},scale={size}"), X264, "-g 15 -copyts")
        for n, size in enumerate(("160:90", "640:360", "320:180"))
    ]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    result = await transcode(tmp_path / "all.ts", video={"segment_seconds": 1.5, "chunk_seconds": 1.5})
    assert result.plan.facts.rungs == ("360p",)
    assert_numbers(result, range(180))


@pytest.mark.parametrize(("mode", "frames"), [("fields", 200), ("frames", 100)])
async def test_interlacing_is_removed_across_seams(make, transcode, mode, frames):
    # An edge that moves by 3 pixels in every field.
    wipe = "color=s=720x2:r=50:d=4,format=yuv420p,geq=lum='16+219*lt(X,20+3*N)':cb=128:cr=128,scale=720:576"
    fields = f'-f lavfi -i "{wipe},interlace=scan=tff:lowpass=0"'
    source = make("interlaced.ts", fields, "-aspect 5:4 -c:v mpeg2video -q:v 2 -flags +ilme+ildct -bf 2")
    result = await transcode(source, video=SEAMS | {"rungs": [576], "deinterlace": mode})
    edges = (judge.pictures(result.rungs[0], 720, 576)[0][:, 4:-4] > 128).sum(axis=2)
    assert np.median(edges, axis=1).tolist() == list(range(20, 620, 600 // frames))
    assert np.abs(np.diff(edges, axis=1)).mean() < 0.2  # combing would give 3


async def test_mpeg_ts_segments_hold_the_same_frames(make, transcode):
    source = make("a.mkv", numbered(30, 4), tone(4), tone(4), "-map 0 -map 1 -map 2", X264)
    result = await transcode(source, video=SEAMS | {"hls_segments": "ts"})
    assert_numbers(result, range(120))
    assert "EXT-X-MAP" not in result.rungs[0].read_text()
    segment = result / "180p/3.ts"
    assert judge.frame_numbers(segment) == list(range(60, 90))
    assert [stream["codec_name"] for stream in ffprobe(segment)["streams"]] == ["h264", "aac"]
    assert len(judge.samples(result / "audio2/index.m3u8")) > 4 * 48000


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("noduration.webm", "-c:v libvpx -deadline realtime -c:a libopus -live 1"),
        ("sidedata.webm", "-c:v libvpx-vp9 -deadline realtime -c:a libopus"),
    ],
)
async def test_a_browser_recording_is_measured_from_its_packets(make, transcode, name, options):
    result = await transcode(make(name, pattern(seconds=3), tone(3), options))
    assert len(judge.frame_numbers(result.rungs[0])) == 90
    assert result.plan.facts.seconds == 3


@pytest.mark.parametrize("passthrough", [False, True])
async def test_a_costly_opening_has_its_lowest_rung_in_a_chunk_of_its_own(make, transcode, monkeypatch, passthrough):
    for limit in ("_QUICK", "_BRIEF"):  # as if the picture were large
        monkeypatch.setattr(f"rushes.media.video_plan.{limit}", 0)
    source = make("a.mp4", numbered(10, 20, ",setparams=colorspace=bt709"), X264, "-g 20 -sc_threshold 0")
    result = await transcode(source, video={"rungs": [180, 90], "passthrough": passthrough})
    assert [(c.first, c.last, c.only) for c in result.plan.video.chunks[:3]] == [
        (0, 1, ("90p",)),
        (0, 1, ("180p",)),
        (1, 3, ()),
    ]
    assert_numbers(result, range(200))
    assert [rung.parent.name for rung in result.rungs] == ["180p", "90p"]
    assert (result / "storyboard.vtt").read_text().count("-->") == 20


@pytest.mark.parametrize("rate", [25, 50])
async def test_a_few_hiccups_do_not_lower_the_rate(make, transcode, rate):
    late = f",settb=1/90000,setpts='PTS+(gte(N,20)+gte(N,25)+gte(N,30))*0.4/{rate}/TB'"
    source = make("a.mp4", numbered(rate, 4, late), "-fps_mode passthrough -enc_time_base 1/90000", X264)
    assert sorted(set(judge.frame_numbers((await transcode(source)).rungs[0]))) == list(range(4 * rate))


async def test_a_cut_made_with_two_edits(make, transcode):
    source = make("a.mov", numbered(25, 6), X264, "-g 50 -movie_timescale 1000")
    data = bytearray(source.read_bytes())
    at = data.rfind(b"elst") - 4
    start = int.from_bytes(data[at + 20 : at + 24])
    data[at + 12 : at + 28] = struct.pack(">7I", 2, 1200, start, 65536, 2000, start + 3 * 12800, 65536)
    for box in (data.rfind(kind, 0, at + 8) - 4 for kind in (b"elst", b"edts", b"trak", b"moov")):
        data[box : box + 4] = (int.from_bytes(data[box : box + 4]) + 12).to_bytes(4)
    source.write_bytes(data)
    result = await transcode(source, video=SEAMS)
    assert_numbers(result, [*range(30), *range(75, 125)])
    assert result.notes == ()


async def test_the_picture_is_the_default_stream_though_another_comes_first(make, transcode):
    streams = "-map 0 -map 1 -disposition:v:0 0 -disposition:v:1 default"
    result = await transcode(make("two.mkv", pattern("640x360", 25, 1), numbered(30, 1), streams, X264))
    assert result.facts.rungs == ("180p",)
    assert_numbers(result, range(30))
