"""Rate-quality curves, and the Bjøntegaard delta between two."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

Curve = Sequence[tuple[float, float]]  # rate and quality, both rising


def hull(points: Iterable[tuple[float, float]]) -> Curve:
    """The best that any rung does at each rate: the upper convex hull, as far as it rises."""
    kept: list[tuple[float, float]] = []
    for rate, quality in sorted(points, key=lambda point: (point[0], -point[1])):
        if kept and quality <= kept[-1][1]:
            continue
        while len(kept) > 1 and _slope(kept[-2], kept[-1]) <= _slope(kept[-1], (rate, quality)):
            kept.pop()
        kept.append((rate, quality))
    return kept


def bd_rate(baseline: Curve, other: Curve) -> float | None:
    """The percent more bits that `other` needs, on average over the qualities that both reach. None if none."""
    low, high = max(baseline[0][1], other[0][1]), min(baseline[-1][1], other[-1][1])
    if high <= low:
        return None
    return 100 * math.expm1((_area(other, low, high) - _area(baseline, low, high)) / (high - low))


def _slope(one: tuple[float, float], other: tuple[float, float]) -> float:
    return (other[1] - one[1]) / (other[0] - one[0])


def _area(curve: Curve, low: float, high: float) -> float:
    """Under the logarithm of the rate, as straight between points: a hull has corners, which a cubic overshoots."""
    area = 0.0
    for (rate, quality), (next_rate, next_quality) in pairwise(curve):
        if (start := max(low, quality)) < (end := min(high, next_quality)):
            middle = ((start + end) / 2 - quality) / (next_quality - quality)
            area += (end - start) * (math.log(rate) + middle * math.log(next_rate / rate))
    return area
