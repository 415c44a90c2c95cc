"""The runs of ffmpeg that make a chunk's rungs.

A rung can take a short cut that has no cap. If it turns out to need one, it is encoded again.
"""

import asyncio
from collections.abc import Awaitable, Callable

from rushes.media import cap
from rushes.media.analysis import Analysis, is_worth_sharing
from rushes.media.chunk_command import Overrides
from rushes.media.encoders import still_options
from rushes.media.runner import Runner
from rushes.model.plan import Chunk, Plan, Rung


class FramesMissing(Exception):
    def __init__(self, log: list[str]) -> None:
        self.log = log


async def encode_rungs(
    runner: Runner,
    plan: Plan,
    chunk: Chunk,
    command_for: Callable[[Chunk, Overrides], list[str]],
    stillness_of: Callable[[Chunk], Awaitable[int]],
) -> list[str]:
    """As a rule, one ffmpeg makes all its rungs. Returns ffmpeg's last lines."""
    assert plan.video and plan.profile.video
    video, spec, rungs = plan.video, plan.profile.video, plan.video.rungs_of(chunk)
    frames = video.boundaries[chunk.last] - video.boundaries[chunk.first]
    x264 = [rung for rung in rungs if rung.codec == "h264" and not rung.copied and video.device != "nvenc"]
    # When a card's decoder takes a new pool of frames, the filters start anew. Only at this level does ffmpeg say so.
    level = "warning" if video.device == "cpu" else "info"

    async def run(some: list[Rung], overrides: Overrides, counted: int = 0) -> list[str]:
        only = tuple(rung.name for rung in some)
        return await runner.run(command_for(chunk.replace(only=only), overrides), frames=counted, level=level)

    short_cuts = {}
    if spec.shared_analysis and is_worth_sharing(video.picture, x264[:-1]):
        analysis = Analysis(runner.folder, leader := x264.pop(), video.rate, spec)
        tail = await run([leader], {leader: analysis.leading()})
        if len(analysis.frames) != frames:
            raise FramesMissing(tail)
        rungs.remove(leader)
        short_cuts = {rung: await asyncio.to_thread(analysis.following, rung) for rung in x264 if analysis.suits(rung)}
    elif x264 and spec.preset == "superfast" and (stillness := await stillness_of(chunk)):
        short_cuts = {rung: still_options(rung, spec, stillness) for rung in x264}
    tail = await run(rungs, {rung: options | cap.watched(rung) for rung, options in short_cuts.items()}, frames)
    over = [rung for rung in short_cuts if not cap.was_kept(rung, video.rate, runner.folder)]
    return await run(over, {}) if over else tail
