"""`rushes run`, start-up included, against one bare ffmpeg that makes the same rungs with the same settings."""

import statistics
import sys
import tempfile
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

from benchmarks.sources import camera, timed
from rushes.media.encoders import encoder_options
from rushes.media.filters import SHARP
from rushes.media.ladder import build_ladder
from rushes.media.runner import cpu_flags
from rushes.model.profile import Profile
from tests.support.rushes_command import RUSHES
from tests.support.tools import tool
from workers import toolchain

ROUNDS = 5


def bare(source, out):
    """One decode, cascaded scaling, CMAF HLS, and x264's own threads on all cores. No pictures and no download."""
    profile = Profile()
    rungs = build_ladder((1280, 720), Fraction(25), profile.video.rungs)
    graph, options = "[0:v]null", []
    kernel = ":".join(f"{name}={value}" for name, value in SHARP.items())
    for n, rung in enumerate(rungs):
        graph += f",scale={rung.width}:{rung.height}:{kernel}" + (f"[v{n}]" if rung is rungs[-1] else f",split[v{n}]")
        chosen = encoder_options(rung, SimpleNamespace(delay=2, device="cpu"), profile.video) | {"g": 100, "threads": 0}
        options += ["-map", f"[v{n}]", *(w for k, v in chosen.items() for w in (f"-{k.removesuffix(':v')}:v:{n}", v))]
    streams = " ".join([*(f"v:{n},agroup:a" for n in range(len(rungs))), "a:0,agroup:a"])
    return [
        *(tool(toolchain.FFMPEG), *cpu_flags(), "-i", source, "-filter_complex", graph, *options),
        *("-map", "0:a", "-c:a", "aac", "-aac_coder", "fast", "-b:a", f"{profile.audio.kbps}k"),
        *("-f", "hls", "-hls_time", 4, "-hls_playlist_type", "vod", "-hls_segment_type", "fmp4"),
        *("-var_stream_map", streams, f"{out}/%v/index.m3u8"),
    ]


def main(lengths):
    tool(toolchain.TEMPORAL)
    for seconds in lengths:
        source, runs = camera(seconds), {"ffmpeg": [], "rushes": []}
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as out:
                runs["ffmpeg"].append(timed(bare(source, out)))
                Path(out, "profile.yaml").write_text("video: {passthrough: false}")  # so that both encode everything
                options = ["--approve", "--profile", f"{out}/profile.yaml", "--out", f"{out}/rushes"]
                runs["rushes"].append(timed([RUSHES, "run", source, *options]))
        walls = {name: statistics.median(wall for wall, _ in times) for name, times in runs.items()}
        for name, times in runs.items():
            print(f"{seconds} s, {name}: " + ", ".join(f"{wall:.2f} s ({cpu:.1f} CPU-s)" for wall, cpu in times))
        print(f"{seconds} s: rushes takes {walls['rushes'] / walls['ffmpeg']:.2f}x the wall time", flush=True)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [60, 180])
