"""Encoding a plan's picture only to learn what each rung costs and how good it is."""

from dataclasses import replace

from rushes.media.chunk import encode_chunk
from rushes.media.footage import source_frames
from rushes.media.ladder import build_ladder
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.media.scores import decibels, score
from rushes.model.base import Model
from rushes.model.plan import Chunk, Plan
from rushes.model.profile import RungSpec

_CPU_TICK = 0.001


class Point(Model):
    rung: str
    kbps: float
    psnr: float
    ssim: float  # in decibels too


async def measure(runner: Runner, plan: Plan, source: Readable) -> tuple[list[Point], float]:
    """The rungs, and the CPU seconds that their encode took. All are made in SDR and judged at the source's size."""
    assert plan.video
    video = plan.video
    whole = Chunk(first=0, last=len(video.boundaries) - 1, seeks=video.chunks[0].seeks)
    video = video.replace(chunks=(whole,), rungs=tuple(rung.replace(hdr=False) for rung in video.rungs))
    plan = plan.replace(video=video)
    (folder := runner.folder / "trial").mkdir()
    runner = replace(runner, folder=folder, metered=True)
    tracks = list((await encode_chunk(runner, plan, 0, source)).tracks)
    cpu_seconds = max(runner.cpu_seconds, _CPU_TICK)
    full = build_ladder(video.picture.shown, video.rate, [RungSpec(size=4320)])[0]
    async with runner.serve(source) as url:
        scores = await score(runner, video, {False: source_frames(plan, url, full)}, tracks, full)
    points = [
        Point(
            rung=track.name,
            kbps=round(sum(segment.size for segment in track.segments) / 125 / plan.timeline.duration, 3),
            psnr=round(decibels(scored.error / scored.frames), 4),
            ssim=round(decibels(1 - scored.ssim / scored.frames), 4),
        )
        for track, scored in zip(tracks, scores, strict=True)
    ]
    return points, round(cpu_seconds, 3)
