"""Telling where little moves, as in slides or on a screen, from the sizes of the source's packets."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from fractions import Fraction
from statistics import median_low

from rushes.media.timeline import Lane, Placed
from rushes.model.plan import Picture

_PIXELS_A_BYTE = 2048  # one bit for each macroblock of each frame says little more than "as before"
_QUIET = Fraction(2, 3)  # of a still stretch's seconds, at least so many spend less


def stillness_of(lane: Lane, picture: Picture, origin: Fraction, rate: Fraction) -> Callable[[int, int], int]:
    """Gives a function that grades the output between two frames: 0 if it moves, and up to 3 if it is frozen.

    It goes by whole seconds, since a newer codec puts nearly all of a slow movement into every 32nd frame.
    """
    spent, little = _bytes_by_second(lane, float(origin)), picture.width * picture.height * float(rate) / _PIXELS_A_BYTE

    def grade(first: int, end: int) -> int:
        seconds = sorted(spent[second] for second in range(math.floor(first / rate), math.ceil(end / rate)))
        if seconds[math.ceil(len(seconds) * _QUIET) - 1] >= little:
            return 0
        return sum(median_low(seconds) < little / share for share in (1, 2, 4))

    return grade


def _bytes_by_second(lane: Lane, origin: float) -> Counter[int]:
    """A lone keyframe is left out: it is large whether or not anything has changed."""
    spent, tick = Counter[int](), float(lane.packets.stream.time_base)
    epochs: dict[int, list[Placed]] = defaultdict(list)
    for placed in lane.runs:
        epochs[placed.epoch].append(placed)
    for epoch, stretches in epochs.items():
        run, later_starts = lane.packets.runs[epoch], [placed.times[0] for placed in stretches[1:]]
        keys = {key.packet for key in run.keys}
        for number, (time, size) in enumerate(zip(run.pts, run.sizes, strict=True)):
            if number not in keys or number - 1 in keys:
                shift = stretches[bisect_right(later_starts, time)].shift
                spent[math.floor((time + shift) * tick - origin)] += size
    return spent
