"""Bitrates, measured from the segments."""

import math
from fractions import Fraction

from rushes.model.revision import Track


def target_duration(track: Track) -> int:
    return max(1, *(math.floor(track.seconds(segment) + Fraction(1, 2)) for segment in track.segments))


def average(track: Track) -> int:
    ticks = sum(segment.ticks for segment in track.segments)
    return math.ceil(8 * sum(segment.size for segment in track.segments) * track.timescale / ticks)


def peak(track: Track) -> int:
    """RFC 8216, 4.1: the highest rate of any run of segments that lasts 0.5 to 1.5 target durations."""
    target, best = target_duration(track) * track.timescale, average(track)
    for first in range(len(track.segments)):
        size = ticks = 0
        for segment in track.segments[first : first + 4]:
            size, ticks = size + segment.size, ticks + segment.ticks
            if target <= 2 * ticks <= 3 * target:
                best = max(best, math.ceil(8 * size * track.timescale / ticks))
    return best
