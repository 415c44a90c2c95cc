"""A plot as inline SVG, with a logarithmic x axis."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 520, 340, 54, 16, 12, 44


class Dot(NamedTuple):
    x: float
    y: float
    note: str
    marked: bool = False
    label: str = ""


class Series(NamedTuple):
    colour: str
    dots: Sequence[Dot]
    line: Sequence[tuple[float, float]] = ()


def plot(series: Sequence[Series], x_title: str, y_title: str) -> str:
    dots = [dot for each in series for dot in each.dots]
    left, right = _padded([math.log10(dot.x) for dot in dots], 0.1)
    bottom, top = _padded([dot.y for dot in dots], 0.5)

    def x(value: float) -> float:
        return round(_LEFT + (math.log10(value) - left) / (right - left) * (_WIDTH - _LEFT - _RIGHT), 1)

    def y(value: float) -> float:
        return round(_TOP + (top - value) / (top - bottom) * (_HEIGHT - _TOP - _BOTTOM), 1)

    floor, parts = _HEIGHT - _BOTTOM, []
    for tick in _log_ticks(left, right):
        parts.append(f'<path class="grid" d="M{x(tick)} {_TOP}V{floor}"/>{_text(x(tick), floor + 16, f"{tick:,g}")}')
    for tick in _ticks(bottom, top):
        parts.append(f'<path class="grid" d="M{_LEFT} {y(tick)}H{_WIDTH - _RIGHT}"/>')
        parts.append(_text(_LEFT - 6, y(tick) + 4, f"{tick:g}", "end"))
    parts.append(_text((_LEFT + _WIDTH) / 2, _HEIGHT - 6, x_title))
    parts.append(f'<g transform="rotate(-90)">{_text(-floor / 2, 14, y_title)}</g>')
    for colour, own, line in series:
        corners = " ".join(f"{x(rate)},{y(quality)}" for rate, quality in line)
        parts.append(f'<g stroke="{colour}" fill="{colour}"><polyline points="{corners}"/>')
        for dot in own:
            look = 'r="4.5"' if dot.marked else 'r="2.5" opacity=".45"'
            parts.append(f'<circle cx="{x(dot.x)}" cy="{y(dot.y)}" {look}><title>{escape(dot.note)}</title></circle>')
            if dot.label:
                side, anchor = (-9, "end") if x(dot.x) > _WIDTH / 2 else (9, "start")
                parts.append(_text(x(dot.x) + side, y(dot.y) + 4, dot.label, anchor))
        parts.append("</g>")
    name = escape(f"{y_title} against {x_title}")
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{name}">{"".join(parts)}</svg>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'


def _padded(values: Sequence[float], least: float) -> tuple[float, float]:
    margin = max(least, (max(values) - min(values)) * 0.05)
    return min(values) - margin, max(values) + margin


def _ticks(low: float, high: float) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / 8))
    step = next(power * times for times in (1, 2, 5, 10) if (high - low) / (power * times) <= 8)
    return [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    if high - low < 0.8:
        return _ticks(10**low, 10**high)
    steps = (1, 2, 5) if high - low < 3 else (1,)
    ticks = (times * 10.0**power for power in range(math.floor(low), math.ceil(high) + 1) for times in steps)
    return [tick for tick in ticks if low <= math.log10(tick) <= high]
