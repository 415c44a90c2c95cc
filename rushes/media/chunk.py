"""Encoding one chunk. It proves itself before it counts."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from fractions import Fraction
from functools import partial
from itertools import pairwise

import structlog

from rushes.media import cmaf, storyboard, tonemap
from rushes.media.chunk_command import command, open_picture, pictures_of
from rushes.media.inputs import SEEK_BY_BYTES
from rushes.media.motion import stillness
from rushes.media.passes import FramesMissing, encode_rungs
from rushes.media.reader import Excerpt, Readable
from rushes.media.runner import Refused, Runner
from rushes.media.scores import score
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Chunk, Plan, Rung, VideoPlan
from rushes.model.revision import Product, Track

log = structlog.get_logger()


async def encode_chunk(
    runner: Runner, plan: Plan, index: int, source: Readable, watermark: Readable | None = None
) -> Product:
    assert plan.video
    video, chunk = plan.video, plan.video.chunks[index]
    first, end = video.boundaries[chunk.first], video.boundaries[chunk.last]
    runner.gives_way = index > 0
    await tonemap.write_table(runner.folder, video.picture)
    span = f"{float(first / video.rate):.1f} s and {float(end / video.rate):.1f} s"
    tail: list[str] = []
    for seek in chunk.seeks:
        async with AsyncExitStack() as stack:
            view = source
            if seek.position:
                view = Excerpt(source, [(0, plan.header_bytes), (seek.position, source.size)])
            url = await stack.enter_async_context(runner.serve(view))
            image = await stack.enter_async_context(runner.serve(watermark)) if watermark else None
            shutil.rmtree(runner.out)
            (runner.out / "storyboard").mkdir(parents=True)
            try:
                command_for = partial(command, plan, seek, url, image)
                tail = await encode_rungs(runner, plan, chunk, command_for, partial(stillness, runner, plan, seek, url))
                if runner.met_change and video.device != "cpu":
                    raise RushesError(Code.UNDECODABLE, f"A card cannot follow the picture between {span}.", tail)
                tracks = [await asyncio.to_thread(_prove, runner, video, chunk, rung) for rung in video.rungs_of(chunk)]
            except (Refused, FramesMissing) as error:
                # From a bad starting point nothing may decode at all, which ffmpeg takes for a failure.
                if seek is chunk.seeks[-1] and isinstance(error, Refused):
                    raise
                tail = list(error.log) or tail
                log.warning("frames missing from this starting point", seek=seek.model_dump(mode="json"))
                continue
            # A capture begins wherever it was switched on, and that is no damage.
            damaged = runner.met_damage and (plan.container not in SEEK_BY_BYTES or bool(seek.position))
            if damaged and video.rungs[0].copied:  # a browser would stop there
                raise RushesError(Code.UNDECODABLE, f"The picture between {span} is damaged.", tail)
            scores = []
            if plan.profile.video and plan.profile.video.scores:
                ranges = {rung.hdr for rung in video.rungs}
                references = pictures_of(plan, chunk, open_picture(plan, seek, url), image, ranges)
                scores = await score(runner, video, references, tracks)
        thumbnails = storyboard.read_thumbnails(runner, video, first, end) if video.has_thumbnails(chunk) else ()
        notes = (f"The picture between {span} is damaged in the source, and may stand still.",) * damaged
        return Product(tracks=tuple(tracks), thumbnails=thumbnails, scores=tuple(scores), notes=notes)
    raise RushesError(Code.UNDECODABLE, f"Some of the picture between {span} cannot be decoded.", tail)


def _prove(runner: Runner, video: VideoPlan, chunk: Chunk, rung: Rung) -> Track:
    edges = video.boundaries[chunk.first : chunk.last + 1]
    path, lengths = runner.folder / f"{rung.name}.mp4", [b - a for a, b in pairwise(edges)]
    track, fragments = cmaf.split(path, runner.out / rung.name, chunk.first + 1, lengths)
    if sum(fragment.samples for fragment in fragments) < sum(lengths):
        raise FramesMissing([])
    tick = Fraction(track.timescale) / video.rate
    if fragments != [cmaf.Fragment(b - a, int(a * tick), int((b - 1) * tick), True) for a, b in pairwise(edges)]:
        raise RushesError(Code.BAD_OUTPUT, f"The {rung.name} segments from frame {edges[0]} are off the grid.")
    return track
