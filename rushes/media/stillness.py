"""Telling where little moves, as in slides or on a screen, from the sizes of the source's packets."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from fractions import Fraction
from statistics import median_low
from typing import NamedTuple

from rushes.media.timeline import Lane, Placed
from rushes.model.plan import Picture

_PIXELS_A_BYTE = 2048  # one bit for each macroblock of each frame says little more than "as before"
_QUIET = Fraction(2, 3)  # the share of a stretch's seconds that must be quiet
_SURELY, _PERHAPS = 2, 8  # what a quiet second spends at most, in those bits


class Verdict(NamedTuple):
    stillness: int = 0  # 0 if it moves, and up to 3 if it is frozen
    look_at: int | None = None  # packets cannot tell a speaker beside slides from a coarsely encoded film


def stillness_of(lane: Lane, picture: Picture, origin: Fraction, rate: Fraction) -> Callable[[int, int], Verdict]:
    """Gives a function that grades the output between two frames.

    It goes by whole seconds, since a newer codec puts nearly all of a slow movement into every 32nd frame.
    """
    spent, little = _bytes_by_second(lane, float(origin)), picture.width * picture.height * float(rate) / _PIXELS_A_BYTE

    def grade(first: int, end: int) -> Verdict:
        seconds = range(math.floor(first / rate), math.ceil(end / rate))
        sizes = sorted(spent[second] for second in seconds)
        middle, most = median_low(sizes), sizes[math.ceil(len(sizes) * _QUIET) - 1]
        if middle < little and most < _SURELY * little:
            return Verdict(sum(middle < little / share for share in (1, 2, 4)))
        if most >= _PERHAPS * little:
            return Verdict()
        typical = next(second for second in seconds if max(middle, most / 2) <= spent[second] <= most)
        return Verdict(look_at=max(first, math.floor(typical * rate)))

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
