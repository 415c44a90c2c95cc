"""Finding the chunks in which little moves, such as slides or a screen, from the sizes of the source's packets."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction

from rushes.media.timeline import Lane
from rushes.model.plan import Chunk, Picture

_PIXELS_A_BYTE = 2048  # one bit for each macroblock; a smaller packet says little but "as before"
_BUSY = Fraction(1, 4)  # of a still chunk's frames, fewer than this have a larger packet


def marked(
    chunks: Sequence[Chunk], boundaries: Sequence[int], rate: Fraction, origin: Fraction, lane: Lane, picture: Picture
) -> tuple[Chunk, ...]:
    busy = _busy_times(lane, picture.width * picture.height // _PIXELS_A_BYTE)

    def is_still(chunk: Chunk) -> bool:
        first, end = boundaries[chunk.first], boundaries[chunk.last]
        before, until = (bisect_left(busy, (origin + n / rate) / lane.packets.stream.time_base) for n in (first, end))
        return until - before < (end - first) * _BUSY

    return tuple(chunk.replace(still=is_still(chunk)) for chunk in chunks)


def _busy_times(lane: Lane, quiet_size: int) -> list[int]:
    """In the stream's ticks, with its jumps closed."""
    runs = [
        sorted(time for time, size in zip(run.pts, run.sizes, strict=True) if size > quiet_size)
        for run in lane.packets.runs
    ]
    found = []
    for placed in lane.runs:
        times = runs[placed.epoch]
        inside = times[bisect_left(times, placed.times[0]) : bisect_right(times, placed.times[-1])]
        found += [time + placed.shift for time in inside]
    return sorted(found)
