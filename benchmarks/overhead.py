"""`rushes run`, start-up included, against one bare ffmpeg that makes the same rungs with the same settings."""

import statistics
import sys
import tempfile
from fractions import Fraction

from benchmarks.sources import camera, timed
from rushes.media.ladder import build_ladder
from rushes.model.profile import Profile
from tests.support.stack import RUSHES
from tests.support.tools import tool
from workers import toolchain

ROUNDS = 3


def bare(source, out):
    """One decode, cascaded scaling, CMAF HLS, and x264's own threads on all cores. No pictures and no download."""
    profile = Profile()
    rungs = build_ladder((1280, 720), Fraction(25), profile.video.rungs)
    graph, options = "[0:v]null", []
    for n, rung in enumerate(rungs):
        graph += f",scale={rung.width}:{rung.height}" + (f"[v{n}]" if rung is rungs[-1] else f",split[v{n}]")
        options += [
            "-map",
            f"[v{n}]",
            f"-maxrate:v:{n}",
            f"{rung.max_kbps}k",
            f"-bufsize:v:{n}",
            f"{2 * rung.max_kbps}k",
        ]
    streams = " ".join([*(f"v:{n},agroup:a" for n in range(len(rungs))), "a:0,agroup:a"])
    return [
        *(tool(toolchain.FFMPEG), "-i", source, "-filter_complex", graph, *options),
        *("-c:v", "libx264", "-preset", profile.video.preset, "-crf", profile.video.crf, "-g", 100, "-sc_threshold", 0),
        *("-map", "0:a", "-c:a", "aac", "-b:a", f"{profile.audio.kbps}k"),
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
                runs["rushes"].append(timed([RUSHES, "run", source, "--approve", "--out", f"{out}/rushes"]))
        walls = {name: statistics.median(wall for wall, _ in times) for name, times in runs.items()}
        for name, times in runs.items():
            print(f"{seconds} s, {name}: " + ", ".join(f"{wall:.2f} s ({cpu:.1f} CPU-s)" for wall, cpu in times))
        print(f"{seconds} s: rushes takes {walls['rushes'] / walls['ffmpeg']:.2f}x the wall time", flush=True)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [60, 180])
