"""Rate-quality curves, and the Bjøntegaard delta between two."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

Curve = Sequence[tuple[float, float]]  # rate and quality, both rising


def envelope(rungs: Iterable[Iterable[tuple[float, float]]]) -> Curve:
    """The measured points that no other rung beats at their rate.

    A convex hull would skip good points, and so claim a quality between its corners that no encode had.
    """
    curves = [_rising(rung) for rung in rungs]
    points = (point for curve in curves for point in curve)
    return _rising(point for point in points if all(_quality(curve, point[0]) <= point[1] for curve in curves))


def bd_rate(baseline: Curve, other: Curve) -> float | None:
    """The percent more bits that `other` needs, on average over the qualities that both reach. None if none."""
    low, high = max(baseline[0][1], other[0][1]), min(baseline[-1][1], other[-1][1])
    if high <= low:
        return None
    return 100 * math.expm1((_area(other, low, high) - _area(baseline, low, high)) / (high - low))


def _rising(points: Iterable[tuple[float, float]]) -> Curve:
    kept: list[tuple[float, float]] = []
    for rate, quality in sorted(points, key=lambda point: (point[0], -point[1])):
        if not kept or quality > kept[-1][1]:
            kept.append((rate, quality))
    return kept


def _quality(curve: Curve, rate: float) -> float:
    """Between its points. Elsewhere `_rising` decides."""
    for (low, worse), (high, better) in pairwise(curve):
        if low < rate < high:
            return worse + (better - worse) * math.log(rate / low) / math.log(high / low)
    return -math.inf


def _area(curve: Curve, low: float, high: float) -> float:
    """Under the logarithm of the rate, as straight between points: a cubic overshoots where rungs change."""
    area = 0.0
    for (rate, quality), (next_rate, next_quality) in pairwise(curve):
        if (start := max(low, quality)) < (end := min(high, next_quality)):
            middle = ((start + end) / 2 - quality) / (next_quality - quality)
            area += (end - start) * (math.log(rate) + middle * math.log(next_rate / rate))
    return area
