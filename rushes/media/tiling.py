"""Cutting the output's frames into segments and chunks, and finding where each chunk starts reading."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from rushes.model.plan import Chunk, Picture, Rung, Seek

# Seconds. A shorter last segment joins the one before it, whose length still rounds to the target duration.
STUB = Fraction(2, 5)
_CHUNK_PIXELS = 800_000_000  # about 20 s of a 720p25 ladder
_FEWEST_CHUNKS = 4
_CODEC_COST = {"h264": 1, "hevc": 4, "av1": 3}
_FURTHER_BACK = 30  # seconds; enough for an encoder that refreshes the picture gradually


class Keyframe(NamedTuple):
    time: Fraction  # on the output's clock
    seek: Seek


def segment_boundaries(frames: int, rate: Fraction, seconds: float) -> tuple[int, ...]:
    starts = list(range(0, frames, max(1, round(rate * Fraction(seconds)))))
    if len(starts) > 1 and frames - starts[-1] < rate * STUB:
        starts.pop()
    return (*starts, frames)


def chunk_seconds(picture: Picture, rungs: Sequence[Rung], rate: Fraction, duration: Fraction) -> Fraction:
    """A length that gives chunks of about equal cost for any title, and a short title several of them."""
    encoded = sum(rung.width * rung.height * _CODEC_COST[rung.codec] for rung in rungs)
    by_cost = _CHUNK_PIXELS / (rate * (encoded + picture.width * picture.height // 8))
    return min(by_cost, duration / _FEWEST_CHUNKS)


def tile(
    boundaries: Sequence[int], rate: Fraction, seconds: Fraction, keyframes: Sequence[Keyframe], lead: int
) -> tuple[Chunk, ...]:
    """Chunks of whole segments. Each decodes from `lead` frames before its first one, or earlier."""
    segments = len(boundaries) - 1
    count = math.ceil(segments / max(1, round(seconds * rate / boundaries[1])))
    edges = [-(-segments * number // count) for number in range(count + 1)]
    times = [keyframe.time for keyframe in keyframes]

    def seeks(frame: int) -> tuple[Seek, ...]:
        # A source frame is shown from the output frame nearest to it. The margin covers rounding.
        latest = (frame - lead + Fraction(45, 100)) / rate
        best = bisect_left(times, latest) - 1
        earlier = min(best - 1, bisect_left(times, latest - _FURTHER_BACK) - 1)
        return (*(keyframes[number].seek for number in (best, earlier) if number > 0), Seek())

    return tuple(Chunk(first=a, last=b, seeks=seeks(boundaries[a])) for a, b in pairwise(edges))
