"""Telling where little moves, as in slides or on a screen, from the sizes of the source's packets."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from fractions import Fraction

from rushes.media.timeline import Lane
from rushes.model.plan import Picture

_PIXELS_A_BYTE = 2048  # one bit for each macroblock; a smaller packet says little but "as before"
_BUSY = Fraction(1, 4)  # of a still stretch's frames, fewer than this have a larger packet


def stillness(lane: Lane, picture: Picture, origin: Fraction, rate: Fraction) -> Callable[[int, int], bool]:
    """Gives a function that says whether the output is still from one frame up to another."""
    busy, time_base = _busy_times(lane, picture.width * picture.height // _PIXELS_A_BYTE), lane.packets.stream.time_base

    def is_still(first: int, end: int) -> bool:
        before, until = (bisect_left(busy, (origin + frame / rate) / time_base) for frame in (first, end))
        return until - before < (end - first) * _BUSY

    return is_still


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
