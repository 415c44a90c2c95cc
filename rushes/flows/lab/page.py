"""The report as one HTML page that needs no other file, and as lines for a terminal."""

from collections.abc import Sequence
from html import escape
from itertools import cycle

from rushes.flows.lab.plot import Dot, Series, plot
from rushes.flows.lab.report import METRICS, Metric, Report, SourceReport, Standing
from rushes.flows.lab.trial import Trial
from rushes.media.measure import Point

# Okabe and Ito's, which people with any colour vision can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#888888")
_HEADINGS = ("Profile", "BD-rate, PSNR", "BD-rate, SSIM", "CPU s per s", "CPU ratio", "Ladder kb/s")
_STYLE = """
:root { color-scheme: light dark; font: 14px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums }
body { max-width: 1080px; margin: 32px auto; padding: 0 16px }
h2 { margin-top: 40px; overflow-wrap: anywhere }
p { max-width: 80ch }
p, small { color: light-dark(#55585f, #a8abb4); font-weight: normal }
.table { overflow-x: auto }
table { border-collapse: collapse }
th, td { padding: 5px 14px; border-bottom: 1px solid #8884; text-align: right; white-space: nowrap }
tr > :first-child { padding-left: 0; text-align: left }
i { display: inline-block; width: 10px; height: 10px; margin-right: 8px; border-radius: 50% }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)) }
.plots > * { margin: 20px 16px 0 0 }
text { fill: currentColor; stroke: none; font-size: 12px }
polyline { fill: none; stroke-width: 2 }
.grid { stroke: #8883 }
"""
_HOW_TO_READ = """BD-rate is the bitrate that a profile needs for the same quality as <b>{}</b>: below zero is better.
CPU is that of encoding the picture's whole ladder at the profile's own CRF, for each second of media."""
_HOW_TO_SEE = """Each dot is a rung at one CRF, scaled to the source's size and compared with it. Large dots are at the
profile's own CRF. The line is the best that any rung does at each bitrate."""


def page(report: Report) -> str:
    colours = dict(zip((each.profile for each in report.standings), cycle(_COLOURS), strict=False))
    costs = [_cost_plot(report.standings, metric, colours) for metric in METRICS]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>Lab report</title><style>{_STYLE}</style><h1>Lab report</h1>",
        f"<p>{_HOW_TO_READ.format(escape(report.baseline))} The first table has the means over the sources.</p>",
        _table(report.standings, colours),
        f'<div class="plots">{"".join(costs)}</div><p>{_HOW_TO_SEE}</p>',
    ]
    for source in report.sources:
        plots = "".join(_curve_plot(source, metric, colours) for metric in METRICS)
        parts.append(f"<h2>{escape(source.title)} <small>{source.seconds:.1f} s</small></h2>")
        parts += [_table(source.standings, colours), f'<div class="plots">{plots}</div>']
    return "\n".join([*parts, "</html>\n"])


def lines(report: Report) -> list[str]:
    rows = [_HEADINGS, *map(_cells, report.standings)]
    width = max(len(row[0]) for row in rows)
    return [row[0].ljust(width) + "".join(cell.rjust(15) for cell in row[1:]) for row in rows]


def _cells(each: Standing) -> tuple[str, ...]:
    deltas = ("no overlap" if delta is None else f"{delta:+.1f}%" for delta in map(each.bd_rate.get, METRICS))
    return each.profile, *deltas, f"{each.cpu_per_second:.2f}", f"{each.cpu_ratio:.2f}", f"{each.ladder_kbps:,.0f}"


def _table(standings: Sequence[Standing], colours: dict[str, str]) -> str:
    rows = ["".join(f"<th>{heading}</th>" for heading in _HEADINGS)]
    for name, *cells in map(_cells, standings):
        key = f'<th><i style="background: {colours[name]}"></i>{escape(name)}</th>'
        rows.append(key + "".join(f"<td>{cell}</td>" for cell in cells))
    return f'<div class="table"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def _cost_plot(standings: Sequence[Standing], metric: Metric, colours: dict[str, str]) -> str:
    series = [
        Series(colours[each.profile], [Dot(each.cpu_per_second, delta, each.profile, True, each.profile)])
        for each in standings
        if (delta := each.bd_rate[metric]) is not None
    ]
    return plot(series, "CPU seconds per second of media", f"BD-rate by {metric.upper()}, %") if series else ""


def _curve_plot(source: SourceReport, metric: Metric, colours: dict[str, str]) -> str:
    def dots(name: str) -> list[Dot]:
        return [_dot(trial, point, metric) for trial in source.trials if trial.name == name for point in trial.points]

    series = [Series(colour, dots(name), source.curve(name, metric)) for name, colour in colours.items()]
    return plot(series, "Bitrate, kb/s", f"{metric.upper()}, dB")


def _dot(trial: Trial, point: Point, metric: Metric) -> Dot:
    quality = getattr(point, metric)
    note = f"{trial.name} {point.rung}, CRF {trial.crf_offset:+g}: {point.kbps:,.0f} kb/s, {quality:.2f} dB"
    return Dot(point.kbps, quality, note, marked=not trial.crf_offset)
