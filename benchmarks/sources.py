"""What the benchmarks share: their inputs, and timing a command."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.support.tools import ffmpeg

MEDIA = Path(os.environ.get("MEDIA") or Path(__file__).parents[2] / "shared/media/bench")
CACHE = Path(__file__).parents[1] / ".bench_cache"


def clip(word):
    """The file in MEDIA whose name has this word."""
    found = sorted(MEDIA.glob(f"*{word}*"))
    return found[0] if found else sys.exit(f"There is no {word} clip in {MEDIA}. See docs/performance.md.")


def built(name, arguments, *more):
    """An input, made once."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        ffmpeg(arguments, *more, CACHE / f"new-{name}")
        (CACHE / f"new-{name}").rename(path)
    return path


def camera(seconds):
    """720p25 at 4 Mb/s with a film's stereo sound, as a camera or an editor would deliver it."""
    shots = [clip(word) for word in ("hands", "sport", "nature")]
    scaled = "".join(f"[{n}:v:0]scale=1280:720,fps=25,format=yuv420p,setsar=1[v{n}];" for n in range(len(shots)))
    inputs = [word for shot in shots for word in ("-i", shot)]
    encoding = ("-c:v", "libx264", "-preset", "faster", "-b:v", "4M", "-g", "50", "-an")
    reel = built("reel.mp4", "", *inputs, "-filter_complex", f"{scaled}[v0][v1][v2]concat=3", *encoding)
    looped = ("-stream_loop", "-1", "-i", reel, "-stream_loop", "-1", "-i", clip("film"))
    tracks = ("-map", "0:v", "-map", "1:a", "-c:v", "copy", "-c:a", "aac", "-b:a", "192k", "-ar", "48000")
    return built(f"camera{seconds}.mp4", "", *looped, *tracks, "-t", seconds)


def busy_seconds():
    """CPU time of the whole machine, which takes in every process of a stack. The machine must be quiet."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.softirq


def timed(*commands, **options):
    """Wall and CPU seconds of the commands, one after another."""
    wall, cpu = time.perf_counter(), busy_seconds()
    for command in commands:
        done = subprocess.run(list(map(str, command)), capture_output=True, stdin=subprocess.DEVNULL, **options)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()[-2000:]
    return time.perf_counter() - wall, busy_seconds() - cpu
