"""Judging output by decoding it."""

import re
import tempfile
from pathlib import Path

import numpy as np

from tests.support.tools import ffmpeg

RATE = 48000
_EXACT = "accurate_rnd+full_chroma_int+full_chroma_inp"


def pictures(source, width, height, pixels="gray", options=""):
    """Every decoded frame, and the time at which it is shown."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "times")
        raw = ffmpeg(
            f"-copyts {options} -i",
            source,
            *("-map", "0:v:0", "-fps_mode", "passthrough", "-enc_time_base", "demux"),
            *("-vf", f"scale=flags={_EXACT},format={pixels},scale={width}:{height}:flags=area+{_EXACT}"),
            *("-stats_enc_pre", stats, "-stats_enc_pre_fmt", "{t}", "-f", "rawvideo", "-"),
        )
        times = np.array(stats.read_text().split(), float)
    return np.frombuffer(raw, np.uint8).reshape(len(times), height, width, -1).squeeze(), times


def frame_numbers(source):
    return numbers_in(pictures(source, 16, 2)[0])


def numbers_in(frames):
    return ((frames.reshape(-1, 2, 16)[:, 0] > 128) @ (2 ** np.arange(16))).tolist()


def flash_times(source, options=""):
    frames, times = pictures(source, 2, 2, options=options)
    lit = frames.mean(axis=(1, 2)) > 128
    return times[lit & ~np.r_[False, lit[:-1]]]


def samples(source, track=0, channels=1, options=""):
    """The sound at 48 kHz, from time zero on."""
    filters = f"aresample={RATE}:async=1:min_hard_comp=0.002:first_pts=0"
    words = ("-map", f"0:a:{track}", "-af", filters, "-ac", channels, "-f", "f32le", "-")
    return np.frombuffer(ffmpeg(f"-copyts {options} -i", source, *words), np.float32).reshape(-1, channels).squeeze()


def beep_times(source, options=""):
    loud = np.flatnonzero(np.abs(samples(source, options=options)) > 0.15)
    return loud[np.diff(loud, prepend=-RATE) > RATE // 4] / RATE


def levels(sound, seconds):
    """The level of each window, in dB."""
    size = int(seconds * RATE)
    windows = sound[: len(sound) // size * size].reshape(-1, size)
    return 10 * np.log10((windows.astype(float) ** 2).mean(axis=1) + 1e-12)


def tags(playlist, name):
    """The attributes of each such tag in an HLS playlist; what follows it is under URI."""
    lines = Path(playlist).read_text().splitlines()
    return [
        {"URI": following} | {k: v.strip('"') for k, v in re.findall(r'([A-Z-]+)=("[^"]*"|[^,]*)', line)}
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
        if line.startswith(f"#EXT-X-{name}:")
    ]


def rungs(folder):
    """Each rung's playlist, the largest first."""
    return [folder / variant["URI"] for variant in tags(folder / "master.m3u8", "STREAM-INF")]
