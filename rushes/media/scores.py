"""Scoring a chunk's rungs against the source, at the top rung's size."""

import math
import re
from pathlib import Path

import ffmpeg

from rushes.media.cmaf import INIT
from rushes.media.filters import Node
from rushes.media.runner import Runner
from rushes.model.plan import Rung, VideoPlan
from rushes.model.revision import Score, Track

_PERFECT = 1e-10  # an error of nothing has no decibels
_SSIM = re.compile(r"All:([\d.]+)")
_PSNR = re.compile(r"mse_avg:([\d.]+)")


def decibels(error: float) -> float:
    return -10 * math.log10(max(error, _PERFECT))


async def score(
    runner: Runner, video: VideoPlan, references: dict[bool, Node], tracks: list[Track], size: Rung | None = None
) -> list[Score]:
    """`references` are the frames that the rungs were made from: the HDR ones, and the others.

    They have their top rung's size, or else `size`.
    """
    copies = {
        hdr: frames.filter("settb", str(1 / video.rate)).filter("setpts", "N").split()
        for hdr, frames in references.items()
    }
    outputs = []
    for number, (rung, track) in enumerate(zip(video.rungs, tracks, strict=True)):
        files = [runner.out / rung.name / INIT, *(runner.out / segment.name for segment in track.segments)]
        (runner.folder / f"{number}.mp4").write_bytes(b"".join(map(Path.read_bytes, files)))
        top = size or next(each for each in video.rungs if each.hdr == rung.hdr)
        frames = ffmpeg.input(f"{number}.mp4").video.filter("scale", top.width, top.height)
        frames = frames.filter("settb", str(1 / video.rate)).filter("setpts", "N")
        for place, metric in enumerate(("ssim", "psnr"), 2 * number):
            frames = ffmpeg.filter([frames, copies[rung.hdr][place]], metric, stats_file=f"{number}.{metric}")
        outputs.append(frames.output(f"{number}.null", format="null"))
    await runner.run(["-copyts", *ffmpeg.merge_outputs(*outputs).get_args()])
    scores = []
    for number, rung in enumerate(video.rungs):
        ssim = [float(value) for value in _SSIM.findall((runner.folder / f"{number}.ssim").read_text())]
        errors = [float(value) for value in _PSNR.findall((runner.folder / f"{number}.psnr").read_text())]
        peak = 1023 if rung.hdr else 255
        scores.append(Score(rung=rung.name, frames=len(ssim), ssim=sum(ssim), error=sum(errors) / peak**2))
    return scores
