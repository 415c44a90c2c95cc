"""How much of a chunk's picture moves, by its pixels, where the source's packets leave that open."""

from itertools import pairwise
from operator import ne
from statistics import median_high

from rushes.media import filters
from rushes.media.chunk_command import open_picture
from rushes.media.runner import Refused, Runner
from rushes.model.plan import Chunk, Plan, Seek

_SIDE = 64  # of the grid of pixels that are compared
_A_SECOND = 4  # pairs of frames, of which a keyframe or a new slide may spoil one
_MOVING = 0.08  # of the pixels. A speaker in a corner changes up to half as many, and a calm shot twice as many.


async def stillness(runner: Runner, plan: Plan, seek: Seek, url: str, chunk: Chunk) -> int:
    assert plan.video
    if chunk.look_at is None:
        return chunk.stillness
    video, step = plan.video.replace(device="cpu"), max(1, round(plan.video.rate / _A_SECOND))
    end = min(video.boundaries[chunk.last], chunk.look_at + _A_SECOND * step + 1)
    frames = filters.on_grid(open_picture(plan.replace(video=video), seek, url), plan, video, chunk.look_at, end)
    grids = frames.filter("framestep", step).filter("scale", _SIDE, _SIDE, flags="neighbor").filter("format", "gray")
    try:
        await runner.run(["-copyts", *grids.output("grids.gray", format="rawvideo", fps_mode="passthrough").get_args()])
    except Refused:  # the rest of the chunk may be sound
        return 0
    greys, size = (runner.folder / "grids.gray").read_bytes(), _SIDE**2
    pairs = pairwise(greys[at : at + size] for at in range(0, len(greys), size))
    return int(median_high([sum(map(ne, *pair, strict=True)) for pair in pairs] or [size]) < _MOVING * size)
