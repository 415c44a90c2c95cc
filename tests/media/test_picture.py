import base64
import re
from fractions import Fraction

import numpy as np
import pytest

from tests.support import judge
from tests.support.clips import X264, pattern, tone
from tests.support.tools import ffmpeg, ffprobe


def stream(path):
    return ffprobe(path, "-show_streams -select_streams v")["streams"][0]


def sizes(result):
    declared = [variant["RESOLUTION"] for variant in judge.tags(result / "master.m3u8", "STREAM-INF")]
    streams = [stream(rung) for rung in result.rungs]
    assert declared == [f"{s['width']}x{s['height']}" for s in streams]
    for each in streams:
        assert (each["pix_fmt"], each["sample_aspect_ratio"], each["color_range"]) == ("yuv420p", "1:1", "tv")
        assert {each[f"color_{field}"] for field in ("space", "transfer", "primaries")} == {"bt709"}
        assert "side_data_list" not in each
    return declared


def looks(path, width=8, height=8, options=""):
    return judge.pictures(path, width, height, "rgb24", options)[0].reshape(-1, height, width, 3).astype(int)


def thumbnail(result, make):
    sheet, x, y, w, h = re.search(
        r"(\S+)#xywh=(\d+),(\d+),(\d+),(\d+)", (result / "storyboard.vtt").read_text()
    ).groups()
    return make("thumbnail.png", f"-i {result / sheet} -vf crop={w}:{h}:{x}:{y}")


@pytest.mark.parametrize("flip", ["", "-display_hflip"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
async def test_rungs_and_thumbnails_are_upright(make, transcode, degrees, flip):
    make("flat.mp4", pattern("640x360", 10, 0.3), X264)
    source = make("turned.mp4", f"-display_rotation {degrees} {flip} -i flat.mp4 -c copy")
    result = await transcode(source, video={"rungs": [720, 180]})
    assert result.plan.facts.rungs == ("360p", "180p")
    assert sizes(result) == (["360x640", "180x320"] if degrees % 180 else ["640x360", "320x180"])
    shown = looks(source)[0]  # ffmpeg turns it as a player does
    for path in (*result.rungs, result / "download.mp4", result / "poster.jpg", thumbnail(result, make)):
        assert np.abs(looks(path)[0] - shown).mean() < 8, path


@pytest.mark.parametrize(
    ("name", "size", "options", "expected"),
    [
        ("sar.ts", "720x576", "-vf setsar=64/45 -c:v mpeg2video", ["1024x576", "854x480", "640x360"]),
        ("ntsc.mp4", "720x480", f"-vf setsar=8/9 {X264}", ["640x480", "480x360"]),
        ("nearly.mp4", "640x360", f"-vf setsar=3201/3200:max=4000 {X264}", ["640x360"]),
        ("odd444.mkv", "854x482", "-vf scale=853:481,setsar=1 -c:v libx264 -pix_fmt yuv444p", ["852x480", "638x360"]),
        ("scope.mp4", "1920x800", X264, ["1920x800", "1280x534", "854x356", "640x266"]),
        ("portrait.mp4", "720x1280", X264, ["720x1280", "480x854", "360x640"]),
        ("uhd.mp4", "3840x2160", X264, ["1920x1080", "1280x720", "854x480", "640x360"]),
        ("tiny.gif", "16x10", "", ["16x10"]),
    ],
)
async def test_the_ladder_has_square_pixels_and_never_upscales(make, transcode, name, size, options, expected):
    assert sizes(await transcode(make(name, pattern(size, 25, 0.2), options))) == expected


async def test_a_change_of_shape_gets_bars(make, transcode, tmp_path):
    parts = [
        make(f"{n}.ts", f"-f lavfi -i color=white:s={size}:r=10:d=1", X264, f"-output_ts_offset {n + 1}")
        for n, size in enumerate(("320x180", "90x160"))
    ]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames, _ = judge.pictures((await transcode(tmp_path / "all.ts")).rungs[0], 16, 2)
    assert frames[0].min() > 240
    assert (frames[-1, 0] > 200).tolist() == [False] * 6 + [True] * 4 + [False] * 6


COLOURS = [(200, 40, 40), (40, 180, 60), (50, 60, 200), (128, 128, 128), (10, 10, 10), (245, 245, 245)]


@pytest.fixture
def bars(tmp_path):
    (tmp_path / "bars.rgb").write_bytes(bytes(np.array([COLOURS] * 2, np.uint8)) * 30)
    return "-f rawvideo -pix_fmt rgb24 -s 6x2 -r 10 -i bars.rgb -vf scale=384:216:flags=neighbor,setsar=1"


def bar_colours(path):
    return looks(path, 18, 2)[:, 0, 1::3]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("rgb.mkv", " -c:v ffv1 -pix_fmt bgr0"),
        ("bt601.mp4", f",scale=out_color_matrix=bt601,format=yuv420p {X264} -colorspace smpte170m"),
        ("untagged_sd.avi", ",scale=out_color_matrix=bt601,format=yuv420p -c:v mpeg4 -q:v 2"),
        ("untagged_hd.avi", ",scale=1280:720:flags=neighbor:out_color_matrix=bt709,format=yuv420p -c:v mpeg4 -q:v 2"),
        ("full.mp4", ",scale=out_color_matrix=bt709:out_range=pc,format=yuv420p -c:v libx264 -color_range pc"),
        ("jpeg.mov", " -c:v mjpeg -q:v 2 -pix_fmt yuvj422p"),
        ("10bit.mov", ",scale=out_color_matrix=bt709,format=yuv422p10le -c:v prores_ks"),
    ],
)
async def test_colours_survive(make, transcode, bars, name, options):
    result = await transcode(make(name, bars + options, "-t 0.3"), video={"rungs": [216, 108]})
    sizes(result)
    for path in (*result.rungs, result / "poster.jpg", result / "preview.webp", thumbnail(result, make)):
        np.testing.assert_allclose(bar_colours(path)[0], COLOURS, atol=7, err_msg=str(path))


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
async def test_hdr_is_tone_mapped_alike_in_every_chunk(make, transcode, bars, transfer):
    to_hdr = (
        ",scale=in_transfer=bt709:in_primaries=bt709:out_primaries=bt2020:out_color_matrix=bt2020"
        f":out_transfer={transfer},format=yuv420p10le -c:v libx265 -preset ultrafast -x265-params log-level=none"
    )
    result = await transcode(make("hdr.mp4", bars + to_hdr, "-t 2"), video={"segment_seconds": 1, "chunk_seconds": 1})
    sizes(result)
    frames = bar_colours(result.rungs[0])
    assert np.ptp(frames, axis=0).max() <= 3
    for colours in (frames[0], bar_colours(result / "poster.jpg")[0], bar_colours(thumbnail(result, make))[0]):
        assert np.ptp(colours[3:], axis=1).max() <= 4  # greys stay neutral
        assert colours[4, 0] < 30 < 90 < colours[3, 0] < 150 < 195 < colours[5, 0]
        np.testing.assert_allclose(
            colours[:3] / colours[:3].max(axis=1, keepdims=True),
            np.array(COLOURS[:3]) / np.max(COLOURS[:3], axis=1, keepdims=True),
            atol=0.15,
        )


async def test_a_watermark_is_on_every_frame_of_every_rung(make, transcode):
    image = base64.b64encode(make("logo.png", "-f lavfi -i color=white:s=40x40 -frames:v 1").read_bytes()).decode()
    result = await transcode(
        make("a.mp4", "-f lavfi -i color=black:s=320x180:r=10:d=3", X264),
        video={"rungs": [180, 90], "segment_seconds": 1, "chunk_seconds": 1},
        watermark={"image": f"data:image/png;base64,{image}", "corner": "top-right", "width": 0.25, "opacity": 0.5},
    )
    for rung in result.rungs:
        frames, _ = judge.pictures(rung, 16, 9)
        assert len(frames) == 30
        np.testing.assert_allclose(frames[:, 2, 13], 128, atol=6)
        assert frames[:, :, :10].max() < 5


async def test_poster_storyboard_preview_and_download(make, transcode):
    dark_start = ",drawbox=c=black:t=fill:enable='lt(t,9)'"
    private = "-metadata location=+48.8583+002.2944/ -metadata make=SecretCam -metadata:s handler_name=SecretCam"
    source = make("a.mov", pattern(rate=10, seconds=12, more=dark_start), tone(12), private, X264)
    assert b"SecretCam" in source.read_bytes() and b"48.8583" in source.read_bytes()
    result = await transcode(source)

    assert looks(result / "poster.jpg").mean() > 80
    assert np.abs(looks(result / "poster.jpg")[0] - looks(source)[90]).mean() < 3
    preview = looks(result / "preview.webp")
    assert len(preview) == 30 and np.abs(preview[0] - preview[-1]).max() > 20
    download = (result / "download.mp4").read_bytes()
    assert download.index(b"moov") < download.index(b"mdat")
    assert float(ffprobe(result / "download.mp4")["format"]["duration"]) == pytest.approx(12, abs=0.03)

    cues = re.findall(
        r"00:(\d\d)\.000 --> .*\n(\S+)#xywh=(\d+),(\d+),(\d+),(\d+)", (result / "storyboard.vtt").read_text()
    )
    assert [int(cue[0]) for cue in cues] == list(range(12))
    for second, sheet, x, y, w, h in cues[7:]:
        tile = looks(make("tile.png", f"-i {result / sheet} -vf crop={w}:{h}:{x}:{y}"))[0]
        assert np.abs(tile - looks(source)[int(second) * 10]).mean() < 8

    for path in (path for path in result.folder.rglob("*") if path.is_file()):
        assert b"SecretCam" not in path.read_bytes() and b"48.8583" not in path.read_bytes()


async def test_an_empty_track_counts_as_none(make, transcode):
    source = make("a.ts", pattern(), tone(2), X264, "-bsf:v noise=drop=1")
    result = await transcode(source)
    assert result.plan.facts.kind == "music"
    assert result.notes == ("Video track 0 (h264) was left out: it has no frames.",)

    result = await transcode(make("b.mkv", pattern(), tone(2), X264, "-c:a flac -bsf:a noise=drop=1"))
    assert result.plan.facts.sound_tracks == ()
    assert result.notes == ("Sound track 1 (flac) was left out: it is empty.",)


@pytest.mark.parametrize("codec", ["hevc", "av1"])
async def test_hevc_and_av1_rungs_keep_hdr(make, transcode, bars, codec):
    display = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=900,300"
    tagged = ",format=yuv420p10le,setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"
    source = make(
        "hdr.mp4", bars + tagged, f"-t 2 -c:v libx265 -preset ultrafast -x265-params 'log-level=none:{display}'"
    )
    rungs = [{"size": 216, "codec": codec}, *[108] * (codec == "hevc")]
    result = await transcode(source, video={"rungs": rungs, "segment_seconds": 1, "chunk_seconds": 1})
    ranges = [variant["VIDEO-RANGE"] for variant in judge.tags(result / "master.m3u8", "STREAM-INF")]
    assert ranges == ["PQ", "SDR"][: len(rungs)]
    frame = ffprobe(result.rungs[0], "-show_frames -read_intervals %+#1")["frames"][0]
    assert (frame["pix_fmt"], frame["color_transfer"], frame["color_primaries"]) == (
        "yuv420p10le",
        "smpte2084",
        "bt2020",
    )
    levels = {key: value for data in frame["side_data_list"] for key, value in data.items()}
    assert (levels["max_content"], Fraction(levels["max_luminance"])) == (900, 1000)
    np.testing.assert_allclose(bar_colours(result.rungs[0]), bar_colours(source), atol=4)
    np.testing.assert_allclose(bar_colours(result / "poster.jpg")[0], bar_colours(thumbnail(result, make))[0], atol=12)
    assert np.abs(bar_colours(result / "poster.jpg")[0] - bar_colours(source)[0]).max() > 30  # it is tone-mapped


async def test_scores_agree_with_a_measurement_of_the_whole(make, transcode):
    source = make("a.mp4", pattern(seconds=2, more=",setparams=colorspace=bt709"), X264, "-crf 10")
    video = {"rungs": [180, 90], "segment_seconds": 1, "chunk_seconds": 1, "scores": True, "passthrough": False}
    result = await transcode(source, video=video)
    for rung in result.rungs:
        report = ffmpeg("-i", rung, "-i", source, "-lavfi", "[0:v]scale=320:180[a];[a][1:v]ssim=f=-", "-f", "null", "-")
        whole = np.mean([float(value) for value in re.findall(r"All:(\S+)", report.decode())])
        assert result.facts.scores[rung.parent.name].ssim == pytest.approx(whole, abs=0.001)
    assert 20 < result.facts.scores["90p"].psnr < result.facts.scores["180p"].psnr
