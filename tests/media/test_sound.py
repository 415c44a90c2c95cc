import numpy as np
import pytest

from rushes.media import tiling
from tests.support import judge
from tests.support.clips import X264, beeping, flashing, pattern, tone
from tests.support.tools import ffmpeg, ffprobe

SEAMS = {"segment_seconds": 1, "chunk_seconds": 1}


def assert_in_sync(result, flashes, beeps=None, within=0.02):
    heard, seen = judge.beep_times(result.sound), judge.flash_times(result.rungs[0])
    np.testing.assert_allclose(seen, flashes, atol=within)
    np.testing.assert_allclose(heard, flashes if beeps is None else beeps, atol=within)
    assert max(np.abs(seen - beep).min() for beep in heard) <= within


def loudness(path):
    report = ffmpeg("-i", path, "-af", "ebur128=metadata=1:peak=true,ametadata=print:file=-", "-f", "null", "-")
    last = dict(line.split("=") for line in report.decode().splitlines() if line.startswith("lavfi"))
    return float(last["lavfi.r128.I"]), 20 * np.log10(float(last["lavfi.r128.true_peak"]))


async def test_a_steady_tone_has_no_click(make, transcode):
    source = make("tone.mkv", pattern(seconds=12), tone(12, 44100, 250), X264, "-g 60 -c:a pcm_s16le")
    sound = judge.samples((await transcode(source, video=SEAMS)).sound)
    assert len(sound) == pytest.approx(12 * 48000, abs=1024)
    levels = judge.levels(sound[2400 : 12 * 48000 - 2400], 0.005)
    assert levels.min() > np.median(levels) - 3
    assert np.abs(np.diff(sound[2400:-3500])).max() < 1.5 * 0.125 * 2 * np.pi * 250 / 48000


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.mp4", 30, X264),
        ("a.mkv", 60, f"{X264} -c:a libopus"),
        ("a.ts", 25, f"{X264} -c:a ac3"),
        ("a.mpg", 25, "-c:v mpeg2video -bf 2"),
        ("a.avi", 25, "-c:v mpeg4 -c:a pcm_s16le"),
        ("a.mov", 8, X264),
    ],
)
async def test_flashes_stay_on_their_beeps(make, transcode, name, rate, options):
    result = await transcode(make(name, flashing(rate, 4), beeping(4), options), video=SEAMS)
    assert_in_sync(result, range(4))
    download = result / "download.mp4"
    np.testing.assert_allclose(judge.flash_times(download), judge.beep_times(download), atol=0.02)


# A copied track can be moved only by whole packets of 21 ms.
@pytest.mark.parametrize(("passthrough", "within"), [(False, 0.002), (True, 0.011)])
async def test_a_player_that_ignores_edit_lists_stays_in_sync(make, transcode, tmp_path, passthrough, within):
    source = make("a.mp4", flashing(24, 3), beeping(3), X264)
    result = await transcode(source, video=SEAMS | {"passthrough": passthrough})
    for track in ("180p", "audio1"):
        files = [result / f"{track}/init.mp4", *sorted((result / track).glob("*.m4s"))]
        whole = files[0].read_bytes().replace(b"edts", b"free") + b"".join(path.read_bytes() for path in files[1:])
        (tmp_path / f"{track}.mp4").write_bytes(whole)
    flashes = judge.flash_times(tmp_path / "180p.mp4")
    assert flashes[0] > 0.08
    np.testing.assert_allclose(flashes, judge.beep_times(tmp_path / "audio1.mp4"), atol=within)


async def test_a_variable_rate_stays_in_sync(make, transcode):
    select = "-vf \"select='lt(mod(t,1),0.12)+lt(t,4)+gte(t,8)*not(mod(n,5))'\" -fps_mode passthrough"
    result = await transcode(make("vfr.mp4", flashing(60, 12), beeping(12), select, X264), video=SEAMS)
    assert_in_sync(result, range(12))


async def test_late_sound_starts_with_real_silence(make, transcode):
    result = await transcode(make("late.mkv", flashing(30, 6), beeping(6), "-af atrim=start=2.5 -c:a flac", X264))
    assert_in_sync(result, range(6), [3, 4, 5])
    assert float(ffprobe(result.sound, "-show_packets")["packets"][0]["pts_time"]) <= 0


async def test_a_late_picture_is_held_until_it_starts(make, transcode):
    late = "-vf trim=start=1.5 -fps_mode passthrough -c:a flac"
    result = await transcode(make("late.mkv", flashing(30, 4), beeping(4), late, X264), video=SEAMS)
    np.testing.assert_allclose(judge.flash_times(result.rungs[0]), [2, 3], atol=0.02)
    np.testing.assert_allclose(judge.beep_times(result.sound), range(4), atol=0.02)


async def test_gaps_in_the_sound_are_filled(make, transcode):
    gaps = "-af \"aselect='not(between(t,0.5,0.53)+between(t,1.4,2.6))'\" -c:a pcm_s16le"
    result = await transcode(make("gaps.mkv", flashing(30, 5), beeping(5), gaps, X264))
    assert_in_sync(result, range(5), [0, 1, 3, 4])


async def test_the_shorter_stream_is_made_as_long_as_the_other(make, transcode):
    for picture, sound in ((1, 4), (4, 1)):
        result = await transcode(make("a.mp4", pattern(seconds=picture), tone(sound), X264), video=SEAMS)
        assert len(judge.frame_numbers(result.rungs[0])) == pytest.approx(120, abs=1)
        assert len(judge.samples(result.sound)) == pytest.approx(4 * 48000, abs=2700)


@pytest.mark.parametrize("offsets", [(0, 0, 0), (5000, 100, 90000)])
async def test_joined_recordings_stay_in_sync_through_a_change_to_surround(make, transcode, tmp_path, offsets):
    parts = [
        make(f"{n}.ts", flashing(25, 2), beeping(2), X264, f"-g 20 -c:a ac3 -ac {channels} -output_ts_offset {offset}")
        for n, (channels, offset) in enumerate(zip((2, 6, 2), offsets, strict=True))
    ]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    result = await transcode(tmp_path / "all.ts", video=SEAMS)
    flashes = judge.flash_times(result.rungs[0])
    np.testing.assert_allclose(flashes, range(6), atol=0.1)
    assert_in_sync(result, flashes)


async def test_a_picture_that_loses_its_clock_stays_beside_its_sound(make, transcode, tmp_path):
    data = bytearray(make("a.ts", flashing(25, 8), beeping(8), X264, "-bf 0 -g 25 -output_ts_offset 9000").read_bytes())
    for packet in ffprobe(tmp_path / "a.ts", "-show_packets -select_streams v")["packets"][75:]:
        header = data.index(b"\0\0\1\xe0", int(packet["pos"]))
        data[header + 10] -= 32  # 25 minutes off the PTS
    (tmp_path / "a.ts").write_bytes(data)
    assert_in_sync(await transcode(tmp_path / "a.ts", video=SEAMS), range(8))


async def test_trim_cuts_picture_and_sound_alike(make, transcode):
    result = await transcode(make("a.mp4", flashing(30, 5), beeping(5), X264), trim={"start": 1.5, "end": 4})
    assert_in_sync(result, [0.5, 1.5])


async def test_mpeg_ts_segments_stay_in_sync(make, transcode):
    source = make("a.mp4", flashing(30, 3), beeping(3), X264)
    rung = (await transcode(source, video=SEAMS | {"hls_segments": "ts"})).rungs[0]
    np.testing.assert_allclose(judge.flash_times(rung), judge.beep_times(rung), atol=0.02)


@pytest.mark.parametrize(("layout", "codec"), [("5.1(side)", "ac3"), ("7.1", "flac"), ("3.0", "flac")])
async def test_surround_gets_a_stereo_mix_with_the_centre_on_both_sides(make, transcode, layout, codec):
    centre = f"-af 'pan={layout}|FC=4*c0' -c:a {codec}"
    result = await transcode(make("a.mkv", pattern(), tone(2), centre, X264))
    config = ffprobe(result / "audio1/init.mp4", "-show_streams -show_data")["streams"][0]["extradata"]
    assert int(config.split()[1], 16) >> 3 & 0xF == 2  # the AAC channel configuration
    left, right = judge.samples(result.sound, channels=2).std(axis=0)
    assert left > 0.05 and left == pytest.approx(right, rel=0.01)


async def test_every_sound_track_becomes_a_rendition(make, transcode):
    labels = "-metadata:s:a:0 language=ger -metadata:s:a:1 language=eng -metadata:s:a:1 'title=Say \"hi\",\n<b>'"
    tracks = "-map 0 -map 1 -map 2 -disposition:a:0 0 -disposition:a:1 default"
    result = await transcode(make("a.mkv", pattern(), tone(2, pitch=300), tone(2, pitch=900), tracks, labels, X264))
    renditions = judge.tags(result / "master.m3u8", "MEDIA")
    assert [(r["LANGUAGE"], r["DEFAULT"], r["NAME"]) for r in renditions] == [
        ("en", "YES", "Say 'hi', <b>"),
        ("de", "NO", "de"),
    ]
    pitches = [np.abs(np.fft.rfft(judge.samples(result / r["URI"])[:48000])).argmax() for r in renditions]
    assert pitches == [900, 300]
    for name in ("download.mp4", "manifest.mpd"):
        sounds = ffprobe(result / name, "-show_streams -select_streams a")["streams"]
        assert [sound["tags"]["language"][:2] for sound in sounds] == ["en", "de"]


@pytest.mark.parametrize("target", [-23, -14])
async def test_loudness(make, transcode, target):
    clicks = "-f lavfi -i \"aevalsrc='0.05*sin(2*PI*440*t)+0.5*sin(2*PI*900*t)*lt(mod(t,2),0.002)':d=5\""
    result = await transcode(make("a.mp4", pattern(seconds=5), clicks, X264), audio={"loudness": target})
    integrated, peak = loudness(result.sound)
    assert integrated == pytest.approx(target, abs=1)
    assert peak < -0.9


@pytest.mark.parametrize(
    ("name", "options"),
    [("exact.mov", "-c:a pcm_s16le -ar 48000"), ("counted.mkv", "-c:a flac -ar 44100 -output_ts_offset 0.0123")],
)
async def test_pieces_of_sound_meet_as_cleanly_as_one_encode_runs(make, transcode, monkeypatch, name, options):
    chord = "0.3*sin(2*PI*(220+9*t)*t)+0.2*sin(2*PI*3100*t)*(1+sin(7*t))/2+0.02*random(0)"
    source = make(name, pattern("64x36", 10, 34), f"-f lavfi -i \"aevalsrc='{chord}':d=34\"", X264, options)
    monkeypatch.setattr(tiling, "_FIRST_PIECE", 60)
    whole = await transcode(source, video={"chunk_seconds": 60})
    monkeypatch.setattr(tiling, "_FIRST_PIECE", 2)
    monkeypatch.setattr(tiling, "_SHORTEST_PIECE", 2)
    monkeypatch.setattr(tiling, "_LONGEST_PIECE", 4)
    cut = await transcode(source, video={"segment_seconds": 2, "chunk_seconds": 60})
    assert len(whole.plan.pieces) == 2 and len(cut.plan.pieces) > 3
    assert cut.plan.sounds[0].exact == (name == "exact.mov")

    size = 34 * 48000
    original = judge.samples(make("original.wav", f"-i {name} -ar 48000 -c:a pcm_f32le"))[:size]
    errors = [judge.levels(judge.samples(each.sound)[:size] - original, 0.05) for each in (whole, cut)]
    assert np.median(errors[0]) < judge.levels(original, 34)[0] - 20
    for seam in (edge * 2 * 20 for edge in cut.plan.pieces[1:-1]):
        assert errors[1][seam - 2 : seam + 2].max() < errors[0][seam - 20 : seam + 20].max() + 1


async def test_sound_without_a_decoder_is_named_and_the_rest_goes_on(make, transcode):
    source = make("a.mov", pattern(), tone(2), tone(2), "-map 0 -map 1 -map 2 -c:a:1 alac", X264)
    source.write_bytes(source.read_bytes().replace(b"alac", b"apac"))
    result = await transcode(source)
    assert len(result.facts.sound_tracks) == 1 and "cannot be decoded" in result.notes[0]


@pytest.mark.parametrize(("name", "options"), [("a.ts", X264), ("a.vob", "-c:v mpeg2video -c:a ac3")])
async def test_sound_that_begins_far_into_a_broadcast(make, transcode, name, options):
    result = await transcode(make(name, flashing(25, 12), "-itsoffset 9", beeping(3), options))
    assert_in_sync(result, range(12), [9, 10, 11])
