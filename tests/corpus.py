"""`make corpus DIR=…`: runs each file of a folder through `rushes run`, and checks the result by decoding it.

The reference is ffmpeg playing the source as a player does. None of the planner's code takes part.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support import judge
from tests.support.rushes_command import RUSHES
from tests.support.tools import ffprobe

SIDE = 32
TEXT_CODECS = ("subrip", "ass", "webvtt", "mov_text")


def check(source, out):
    done = subprocess.run([RUSHES, "run", source, "--approve", "--out", out, "--json"], capture_output=True)
    asset = json.loads(done.stdout)
    assert done.returncode == 0, asset["error"]["message"]
    streams = ffprobe(source, "-show_streams -count_packets")["streams"]
    filled = [stream for stream in streams if int(stream.get("nb_read_packets", 0))]
    pictures = [s for s in filled if s["codec_type"] == "video" and not s["disposition"]["attached_pic"]]
    sounds = [s for s in filled if s["codec_type"] == "audio"]
    if not pictures:
        return check_music(source, out, sounds)

    media = judge.tags(out / "master.m3u8", "MEDIA")
    renditions = [out / each["URI"] for each in media if each["TYPE"] == "AUDIO"]
    assert len(renditions) == len(sounds), "sound tracks"
    subtitles = [stream for stream in streams if stream["codec_type"] == "subtitle"]
    texts = sum(stream["codec_name"] in TEXT_CODECS for stream in subtitles)
    assert sum(each["TYPE"] == "SUBTITLES" for each in media) == texts, "subtitle tracks"
    assert sum("Subtitle" in note for note in asset["notes"]) == len(subtitles) - texts, "notes"
    for name in ("poster.jpg", "preview.webp", "download.mp4"):
        assert ffprobe(out / name)["streams"], name
    in_dash = ffprobe(out / "manifest.mpd", "-allowed_extensions ALL -show_streams")["streams"]
    assert len(in_dash) == len(judge.rungs(out)) + len(media), "DASH tracks"

    shape = check_shape(pictures[0], judge.rungs(out))
    offset, frame, length, error = check_frames(source, pictures[0], judge.rungs(out))
    drift = 0
    for number, rendition in enumerate(renditions):
        made = judge.samples(rendition)
        assert abs(len(made) / judge.RATE - length) < 0.05, "the sound is not as long as the picture"
        start = float(sounds[number]["start_time"])
        heard = judge.samples(source, number, options=f"-itsoffset {-start}")
        assert start + len(heard) / judge.RATE - offset < length + 0.15, "sound is missing at the end"
        assert start - offset > -0.15, "sound is missing at the start"
        drift = max(drift, abs(lag(heard, made, start - offset)))
    assert drift <= (0.02 if frame is None else max(0.02, frame)), f"the sound is {drift * 1000:.0f} ms off"
    return f"{shape}, {length:.2f} s, {len(sounds)} sound, picture error {error:.1f}, sync {drift * 1000:.0f} ms"


def check_shape(stream, rungs):
    across, down = map(int, stream.get("sample_aspect_ratio", "1:1").split(":"))
    aspect = stream["width"] * (across / down if across else 1) / stream["height"]
    if any(abs(data.get("rotation", 0)) % 180 == 90 for data in stream.get("side_data_list", ())):
        aspect = 1 / aspect
    made = [ffprobe(rung)["streams"][0] for rung in rungs]
    for rung in made:
        assert abs(rung["width"] / rung["height"] / aspect - 1) < 0.01, "shape"
        assert (rung["pix_fmt"], rung["color_transfer"]) == ("yuv420p", "bt709"), "pixel format"
    return f"{made[0]['width']}x{made[0]['height']}"


def check_frames(source, stream, rungs):
    """Finds the source time at which the output starts, by the pictures alone.

    Returns it, a frame's length if the source was retimed, the output's length and the worst picture error.
    """
    hdr = stream.get("color_transfer") in ("smpte2084", "arib-std-b67")
    shown, times = greys(source)
    made, ticks = greys(rungs[0])
    frame = float(np.median(np.diff(ticks))) if len(ticks) > 1 else 1
    assert np.abs(ticks - np.arange(len(ticks)) * frame).max() < frame / 4, "the frames are not on a grid"

    def errors(offset):
        expected = shown[np.maximum(np.searchsorted(times, ticks + offset + frame / 2 - 1e-4) - 1, 0)]
        if hdr:  # tone mapping moves every grey, so this counts by how many per cent the two fail to correlate
            return np.array([100 * (1 - np.corrcoef(a, b)[0, 1]) for a, b in zip(expected, made, strict=True)])
        return np.abs(expected - made).mean(axis=1)

    # The output starts with the picture, or some frames before it when the sound starts earlier.
    stated = ffprobe(source)["format"]
    start = float(stated.get("start_time", 0))
    fits = {n: errors(times[0] - n * frame).mean() for n in range(-3, round((times[0] - start) / frame) + 4)}
    # A still picture fits anywhere. Then the place nearest to the file's start counts.
    good = [times[0] - n * frame for n, fit in fits.items() if fit <= min(fits.values()) * 1.1]
    offset = min(good, key=lambda offset: abs(offset - (start if times[0] - start > 0.1 else times[0])))
    error = np.quantile(errors(offset), 0.98)
    assert error < 6, f"the pictures differ by {error:.1f}"
    length = len(ticks) * frame
    assert offset < times[0] + frame / 2, "pictures are missing at the start"
    assert times[-1] - offset < length, "pictures are missing at the end"
    end = max(
        times[-1] + 2 * np.diff(times, prepend=times[0] - frame).max(),
        start + float(stated.get("duration", 0)),
    )
    assert offset + length < end + frame + 0.05, "the output is too long"
    for rung in rungs[1:]:
        lower, _ = greys(rung)
        assert lower.shape == made.shape and np.abs(lower - made).mean(axis=1).max() < 4, "the rungs differ"
    return offset, None if np.ptp(np.diff(times, prepend=times[0] - frame)) < 0.003 else frame, length, error


def greys(path):
    frames, times = judge.pictures(path, SIDE, SIDE, options="-reinit_filter 0")
    return frames.reshape(len(times), -1).astype(np.float32), times


def lag(heard, made, start):
    """By how many seconds `heard` comes later in `made` than at `start`, at its beginning or its end."""
    worst = 0
    for at in (0, max(0, len(heard) - 2 * judge.RATE)):
        piece = heard[at : at + 2 * judge.RATE]
        if piece.std() < 1e-4:
            continue
        size = len(made) + len(piece)
        match = np.fft.irfft(np.fft.rfft(made, size) * np.fft.rfft(piece, size).conj(), size)
        places = round(start * judge.RATE) + at + np.arange(-judge.RATE // 4, judge.RATE // 4)
        fits = match[places % size]
        assert fits.max() > 0.2 * (piece**2).sum(), "the sound differs"
        # A steady tone fits equally well in many places, and then the nearest counts.
        worst = max(worst, min(np.flatnonzero(fits > 0.98 * fits.max()) / judge.RATE - 0.25, key=abs), key=abs)
    return worst


def check_music(source, out, sounds):
    assert not (out / "master.m3u8").exists(), "music got a video ladder"
    for number, sound in enumerate(sounds):
        heard = judge.samples(source, number, options=f"-itsoffset {-float(sound.get('start_time', 0))}")
        folder = out / f"track{number + 1}" if number else out
        for kbps in (192, 128, 64):
            found = ffprobe(folder / f"{kbps}k.mp3")
            made = judge.samples(folder / f"{kbps}k.mp3", options=f"-itsoffset {-float(found['format']['start_time'])}")
            assert found["streams"][0]["bit_rate"] == f"{kbps}000", "bitrate"
            assert abs(len(made) - len(heard)) < 0.01 * judge.RATE, "length"
            assert abs(float(found["format"]["duration"]) - len(heard) / judge.RATE) < 0.08, "stated length"
            assert abs(lag(heard, made, 0)) < 0.01, "the sound is shifted"
        assert float(ffprobe(folder / "preview.mp3")["format"]["duration"]) <= 30, "preview"
    covers = [sum(s["disposition"]["attached_pic"] for s in ffprobe(p)["streams"]) for p in (source, out / "128k.mp3")]
    assert min(covers[0], 1) == covers[1], "cover"
    return f"music, {len(heard) / judge.RATE:.2f} s, {len(sounds)} sound"


def main(place):
    files = sorted(path for path in place.iterdir() if path.is_file()) if place.is_dir() else [place]
    failed = 0
    for source in files:
        with tempfile.TemporaryDirectory() as out:
            try:
                print(f"ok      {source.name}: {check(source, Path(out))}", flush=True)
            except AssertionError as error:
                failed += 1
                print(f"FAILED  {source.name}: {error}", flush=True)
    print(f"{len(files) - failed} passed, {failed} failed")
    return bool(failed or not files)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if sys.argv[1:] != [""] else "Name the folder: make corpus DIR=…")
