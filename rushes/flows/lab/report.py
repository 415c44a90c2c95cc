"""From trials to the comparison of profiles."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import Literal, Self, get_args

from pydantic import model_validator

from rushes.flows.functions.host import Invocation
from rushes.flows.lab.curves import Curve, bd_rate, envelope
from rushes.flows.lab.trial import Trial
from rushes.model.base import Model, Strict
from rushes.model.function import Finding

Metric = Literal["psnr", "ssim"]
METRICS: tuple[Metric, ...] = get_args(Metric)


class Trials(Strict):
    trials: list[Trial]
    baseline: str

    @model_validator(mode="after")
    def _complete(self) -> Self:
        names, titles = {self.baseline, *(each.name for each in self.trials)}, {each.title for each in self.trials}
        plain = {(each.title, each.name) for each in self.trials if not each.crf_offset}
        if not plain or len(plain) < len(names) * len(titles):
            raise ValueError("every source needs a trial with no crf_offset under every profile and the baseline")
        return self


class Standing(Model):
    """Of a profile, against the baseline. Its cost and its rate are those of its own CRF."""

    profile: str
    bd_rate: dict[Metric, float | None]
    cpu_per_second: float  # of media, for the whole ladder
    cpu_ratio: float
    ladder_kbps: float


class SourceReport(Model):
    title: str
    seconds: float
    standings: list[Standing]
    trials: list[Trial]

    def curve(self, profile: str, metric: Metric) -> Curve:
        return _curve(self.trials, profile, metric)


class Report(Model):
    baseline: str
    standings: list[Standing]  # geometric means over the sources
    sources: list[SourceReport]


async def lab_report(given: Trials, call: Invocation) -> tuple[Report, list[Finding]]:
    """For the lab: compare trials by BD-rate and CPU cost."""
    return compare(given), []


def compare(given: Trials) -> Report:
    names, sources = list(dict.fromkeys([given.baseline, *(each.name for each in given.trials)])), []
    for title in dict.fromkeys(each.title for each in given.trials):
        own = [each for each in given.trials if each.title == title]
        standings = [_standing(own, name, given.baseline) for name in names]
        sources.append(SourceReport(title=title, seconds=own[0].seconds, standings=standings, trials=own))
    means = [_mean(each) for each in zip(*(source.standings for source in sources), strict=True)]
    return Report(baseline=given.baseline, standings=means, sources=sources)


def _curve(trials: Iterable[Trial], name: str, metric: Metric) -> Curve:
    rungs: dict[str, list[tuple[float, float]]] = {}
    for point in (point for each in trials if each.name == name for point in each.points):
        rungs.setdefault(point.rung, []).append((point.kbps, getattr(point, metric)))
    return envelope(rungs.values())


def _standing(trials: Sequence[Trial], name: str, baseline: str) -> Standing:
    own, base = (next(each for each in trials if each.name == it and not each.crf_offset) for it in (name, baseline))
    return Standing(
        profile=name,
        bd_rate={each: bd_rate(_curve(trials, baseline, each), _curve(trials, name, each)) for each in METRICS},
        cpu_per_second=own.cpu_seconds / own.seconds,
        cpu_ratio=own.cpu_seconds / base.cpu_seconds,
        ladder_kbps=sum(point.kbps for point in own.points),
    )


def _mean(standings: Sequence[Standing]) -> Standing:
    def mean_delta(metric: Metric) -> float | None:
        """None unless every source has one, or the profiles' means would be of different sources."""
        ratios = [1 + delta / 100 for each in standings if (delta := each.bd_rate[metric]) is not None]
        return 100 * (geometric_mean(ratios) - 1) if len(ratios) == len(standings) else None

    plain = ("cpu_per_second", "cpu_ratio", "ladder_kbps")
    means = {field: geometric_mean(getattr(each, field) for each in standings) for field in plain}
    return standings[0].replace(bd_rate={metric: mean_delta(metric) for metric in METRICS}, **means)
