"""The output's frame rate, fixed from the source's opening frames."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from statistics import linear_regression, median_low
from typing import NamedTuple

from rushes.model import limits
from rushes.model.errors import Code, RushesError

WINDOW = 600  # frames; enough to tell 24 from 23.976 on a millisecond clock
_WHOLE = [Fraction(rate) for rate in (10, 12, 15, 20, 24, 25, 30, 48, 50, 60)]
_STANDARD = [
    *map(Fraction, (25, 30, 24, 50, 60, 48, 100, 120, 240)),
    *(Fraction(rate * 1000, 1001) for rate in (24, 30, 60, 15, 48, 120, 240)),
]


class Grid(NamedTuple):
    rate: Fraction
    phase: Fraction  # how far after the first frame the grid lies, so that jitter falls evenly around it


def choose_grid(ticks: Sequence[int], time_base: Fraction, fields: bool, max_fps: int) -> Grid:
    """`ticks` are the sorted times of the opening frames. With `fields`, each frame becomes two."""
    times = [float((tick - ticks[0]) * time_base) for tick in ticks[:WINDOW]]
    if times[-1] <= 0:
        return Grid(Fraction(min(25, max_fps)), Fraction(0))
    if len(times) > 10 and (len(times) - 1) / times[-1] > limits.FRAME_RATE * 1.01:
        raise RushesError(Code.OVER_LIMIT, f"The file has more than {limits.FRAME_RATE} frames a second.")
    rate, phase = _steady(times, float(time_base)) or Grid(_lively(times), Fraction(0))
    if fields:
        rate, phase = rate * 2, Fraction(0)
    # Whole steps keep the motion even: 120 becomes 60, and a slide every 5 s becomes a frame a second.
    if rate > max_fps * Fraction(101, 100):
        step = math.ceil(rate / max_fps - Fraction(1, 50))
        # Each output frame shows the last source frame that rounds to it. Let that be every step-th.
        return Grid(rate / step, phase - Fraction(step - 1, 2) / rate)
    return Grid(rate * math.ceil(1 / rate), phase if rate >= 1 else Fraction(0))


def _steady(times: list[float], tick: float) -> Grid | None:
    """The grid that gives every frame a place of its own, if there is one. Dropped frames leave places empty."""
    for places in (list(range(len(times))), _places_with_drops(times)):
        interval = linear_regression(places, times).slope
        near = [rate for rate in _STANDARD if abs(rate * interval - 1) < 0.02]
        exact = [Fraction(1 / interval).limit_denominator(limit) for limit in (2, 10, 1001)]
        exact = exact if interval <= 1 else [1 / Fraction(interval).limit_denominator(limit) for limit in (1, 1000)]
        spreads = {
            rate: (min(offsets), max(offsets))
            for rate in (*near, *exact)
            if rate and (offsets := [time - place / float(rate) for place, time in zip(places, times, strict=True)])
        }
        best = min(high - low for low, high in spreads.values())
        # A standard rate wins unless another fits clearly better; among those, the best fit does.
        for rate in sorted(spreads, key=lambda rate: (rate not in near, rate in near and _width(spreads[rate]))):
            low, high = spreads[rate]
            fits = high - low <= best * 1.5 + min(tick, interval / 10) + 1e-9
            # Frames that sit exactly on a grid with holes are a variable rate, and that grid suits them.
            if fits and high - low < interval * (0.8 if places[-1] == len(times) - 1 else 0.3):
                # The clock's own rounding is no jitter. Left out, it cannot move the grid as more frames arrive.
                phase = (low + high) / 2 if high - low > tick * 1.01 or tick > interval / 4 else 0
                return Grid(rate, Fraction(phase).limit_denominator(10**6))
    return None


def _width(spread: tuple[float, float]) -> float:
    return round(spread[1] - spread[0], 7)


def _places_with_drops(times: list[float]) -> list[int]:
    steps = [b - a for a, b in pairwise(times)]
    usual = median_low([step for step in steps if step > 0])
    single = [step for step in steps if abs(step / usual - 1) < 0.3]
    interval = sum(single) / len(single)
    places = [0]
    for step in steps:
        places.append(places[-1] + max(1, round(step / interval)))
    return places


def _lively(times: list[float]) -> Fraction:
    """For a variable rate: the whole rate nearest to the livelier stretches, and not much below them."""
    reach = min(4, len(times) - 1)  # averaged over a few frames, since recorders stamp some in pairs
    rates = sorted(reach / (b - a) for a, b in zip(times, times[reach:], strict=False) if b > a)
    lively = rates[len(rates) * 3 // 4]
    return min((rate for rate in _WHOLE if rate >= lively * 0.88), key=lambda r: abs(r - lively), default=_WHOLE[-1])
