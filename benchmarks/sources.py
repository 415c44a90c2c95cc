"""What the benchmarks share: their inputs, and timing a command."""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from tests.support.tools import ffmpeg

MEDIA = Path(os.environ.get("MEDIA") or Path(__file__).parents[2] / "shared/media/bench")
FULL_ENCODE = {"reuse": False, "video": {"passthrough": False}}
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


def looped(path, seconds):
    return built(f"{path.stem}-looped{seconds}.mp4", "-stream_loop -1 -i", path, "-c", "copy", "-t", seconds)


@dataclass(frozen=True)
class Clip:
    path: Path
    seconds: int
    rate: int
    rungs: tuple
    conforms: bool = False  # it can be passed through


def delivery(word, seconds, rate, size, quality=("-crf", 17), conforms=False, slides=False):
    """A clip looped to length, with stereo sound, as H.264 with a keyframe every 2 s. Slides are held for 3 s."""
    inputs = ("-stream_loop", "-1", "-i", clip(word), "-stream_loop", "-1", "-i", clip("film"))
    box = f"{size * 16 // 9}:{size}"
    fitted = f"fps={rate},scale={box}:force_original_aspect_ratio=decrease,format=yuv420p,pad={box}:-1:-1,setsar=1"
    picture = ("-map", "0:v:0", "-vf", "fps=1/3," * slides + fitted, "-preset", "veryfast")
    sound = ("-map", "1:a", "-b:a", "192k", "-ar", "48000")
    name = f"{word}{'-slides' * slides}{seconds}.mp4"
    path = built(name, "", *inputs, *picture, *quality, "-g", 2 * rate, *sound, "-t", seconds)
    return Clip(path, seconds, rate, tuple(rung for rung in (1080, 720, 480, 360) if rung <= size), conforms)


def lecture(seconds):
    """Slides, with a camera's picture in a corner."""
    slides = delivery("film", seconds, 25, 720, slides=True)
    inset = ("-filter_complex", "[1:v]scale=320:180[small];[0:v][small]overlay=940:520", "-c:a", "copy")
    encoding = ("-preset", "veryfast", "-crf", 17, "-g", 50)
    return replace(
        slides, path=built(f"lecture{seconds}.mp4", "-i", slides.path, "-i", camera(seconds), *inset, *encoding)
    )


# The encoder's settings were not tuned on `film`, and `sport` served only to time them.
CLIPS = {
    "camera": lambda: Clip(camera(60), 60, 25, (720, 480, 360)),
    "animation": lambda: delivery("animation", 10, 25, 720),
    "sport": lambda: delivery("sport", 30, 24, 720, ("-crf", 20, "-maxrate", "3M", "-bufsize", "6M"), conforms=True),
    "film": lambda: delivery("film", 30, 24, 720),
    "screen": lambda: delivery("screen", 10, 30, 1080),
    "desktop": lambda: delivery("screen", 24, 30, 720),
    "slides": lambda: delivery("film", 30, 25, 720, slides=True),
    "lecture": lambda: lecture(30),
    "concert": lambda: delivery("concert", 4, 50, 1080),
}


@contextmanager
def quiet():
    """Holds the file that BENCH_LOCK names, if any, so that other jobs on a shared machine can keep out of the way."""
    with open(os.environ.get("BENCH_LOCK") or os.devnull) as lock:  # noqa: PTH123
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def busy_seconds():
    """CPU time of the whole machine, which takes in every process of a stack. The machine must be quiet."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.softirq


async def awaited(job):
    """Its seconds."""
    began = time.perf_counter()
    await job
    return time.perf_counter() - began


def timed(*commands, **options):
    """Wall and CPU seconds of the commands, one after another."""
    wall, cpu = time.perf_counter(), busy_seconds()
    for command in commands:
        done = subprocess.run(list(map(str, command)), capture_output=True, stdin=subprocess.DEVNULL, **options)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()[-2000:]
    return time.perf_counter() - wall, busy_seconds() - cpu
