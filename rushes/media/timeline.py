"""One map from source time to output time, made from packet timestamps.

The rule for jumps: where time steps back, or no stream has anything for long, the gap is closed.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from statistics import median_low

from rushes.media.packets import LONG_GAP, STEP_BACK, Packets, Run
from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Feed, Span
from rushes.model.profile import Trim

_SILENT_GAP = 60  # seconds; a screen recording without sound may rest for a while
_INTERLEAVING = 2  # seconds by which a muxer lets one stream run ahead of another
_MARGIN = 600  # seconds around an epoch, for timestamps that the index did not see as the decoder will
_SLIDE_FACTOR = 20  # and a slide show for this many times its usual interval


@dataclass
class Placed:
    """A stretch of one stream without a long gap, by the times at which something can be shown or heard."""

    epoch: int  # the run that it is part of
    position: int
    times: Sequence[int]  # sorted
    keys: list[tuple[int, int]]  # time and position
    time_base: Fraction
    tail: int  # how long the last packet lasts
    shift: int = 0

    @property
    def start(self) -> Fraction:
        return (self.times[0] + self.shift) * self.time_base

    @property
    def end(self) -> Fraction:
        return (self.times[-1] + self.tail + self.shift) * self.time_base


@dataclass
class Lane:
    """One stream on the timeline."""

    packets: Packets
    runs: list[Placed] = field(default_factory=list)

    @property
    def start(self) -> Fraction:
        return min(placed.start for placed in self.runs)

    @property
    def end(self) -> Fraction:
        return max(placed.end for placed in self.runs)

    def feed(self, selector: str) -> Feed:
        runs, wrap = self.packets.runs, self.packets.wrap
        if not wrap and len(runs) == 1 and not any(placed.shift for placed in self.runs):
            return Feed(selector=selector)
        margin = int(_MARGIN / self.packets.stream.time_base) + 1
        bases = [min(run.dts) - margin for run in runs]
        period = wrap or max(max(run.pts) - base + margin for run, base in zip(runs, bases, strict=True))
        shifts, shifted = [], 0
        for before, placed in pairwise([None, *self.runs]):
            assert placed
            zero = placed.epoch * period - bases[placed.epoch]  # the epoch's own zero, on the rising clock
            # Within an epoch the change comes in the middle of the gap, clear of any reordered frame.
            same = before and before.epoch == placed.epoch
            time = zero + (before.times[-1] + placed.times[0]) // 2 if before and same else placed.epoch * period
            if step := placed.shift - zero - shifted:
                shifts.append((time if before else 0, step))
                shifted += step
        epochs = tuple((run.position, base) for run, base in zip(runs, bases, strict=True))
        return Feed(selector=selector, epochs=epochs, period=period, shifts=tuple(shifts))


def lane_of(packets: Packets, lag: int = 0, first_decoded: int | None = None) -> Lane:
    """`lag` is how many ticks after its decoding time a frame is shown, where packets have no pts."""
    lane, video = Lane(packets), packets.stream.codec_type == "video"
    # A stream that marks no keyframe at all is decoded from its beginning.
    opened = not video or not any(run.keys for run in packets.runs)
    for epoch, run in enumerate(packets.runs):
        if not opened and not run.keys:
            continue
        clock = [time + lag for time in run.dts] if video and packets.lacks_pts else run.pts
        # Before the first keyframe there is nothing to decode from. Its leading B-frames count if they decode.
        first = 0 if opened else run.keys[0].packet
        floor = min(clock) if opened else clock[first]
        if first_decoded is not None and not opened and not packets.lacks_pts:
            floor = min(floor, first_decoded)
        opened = True
        shown = (time for n, time in enumerate(clock[first:], first) if time >= floor and n not in run.hidden)
        lane.runs += _stretches(epoch, run, clock, array("q", sorted(shown)), packets.stream.time_base)
    if video and lane.runs:
        _mend_tails(lane)
    return lane


def _stretches(
    epoch: int, run: Run, clock: Sequence[int], times: Sequence[int], time_base: Fraction
) -> Iterator[Placed]:
    gap = int(LONG_GAP / time_base)
    cuts = [number for number, (a, b) in enumerate(pairwise(times), 1) if b - a > gap]
    keys = sorted((clock[key.packet], key.position) for key in run.keys)
    leaps = [run.dts[leap.packet] for leap in run.leaps]
    for first, end in pairwise([0, *cuts, len(times)] if times else []):
        leap = bisect_right(leaps, times[end - 1]) if first else 0
        # Keyframes that an edit list hides belong to the first stretch, since it is decoded from them.
        own = keys[bisect_left(keys, (times[first],)) if first else 0 : bisect_left(keys, (times[end - 1] + 1,))]
        position = run.leaps[leap - 1].position if leap else run.position
        yield Placed(epoch, position, times[first:end], own, time_base, run.last_duration)


def _usual_interval(lane: Lane) -> int:
    times = [time for placed in lane.runs[:1000] for time in placed.times[:1000]]
    return median_low([b - a for a, b in pairwise(times) if b > a] or [0])


def _mend_tails(lane: Lane) -> None:
    """A frame's stated duration can be missing, or can span the very jump that is to be closed."""
    usual = _usual_interval(lane)
    for placed in lane.runs:
        stated = placed.tail if placed is lane.runs[-1] else 0
        spans_jump = usual and stated * placed.time_base > _SILENT_GAP and stated > _SLIDE_FACTOR * usual
        # Within a rounding error of the usual interval, or far below it, it is only the muxer's guess.
        placed.tail = stated if stated > usual and not spans_jump else usual


def close_jumps(lanes: Sequence[Lane]) -> tuple[Span, ...]:
    """Group the lanes' runs into spans, and shift each span to where the one before it ends."""
    groups = _group(lanes)
    if len(groups) > limits.JUMPS:
        raise RushesError(Code.OVER_LIMIT, f"The file's timestamps jump more than {limits.JUMPS} times.")
    spans, end = [], None
    for group in groups:
        start = min(placed.start for placed in group)
        if end is None:
            end = start
        spans.append(Span(start=start, shift=end - start))
        for placed in group:
            placed.shift += round((end - start) / placed.time_base)
        end = max(placed.end for placed in group)
    return tuple(spans)


def _group(lanes: Sequence[Lane]) -> list[list[Placed]]:
    gap = _longest_pause(lanes)
    by_position = any(len(lane.packets.runs) > 1 for lane in lanes)
    runs = [(number, placed) for number, lane in enumerate(lanes) for placed in lane.runs]
    runs.sort(key=lambda item: (item[1].position if by_position else 0, item[1].start))
    groups: list[list[Placed]] = []
    latest: dict[int, Placed] = {}  # by lane, within the present group
    start = end = Fraction(0)
    for number, placed in runs:
        before = latest.get(number)
        placed.shift = before.shift if before else 0
        apart = not groups or placed.start > end + gap or placed.end < start - gap
        if before and before.epoch != placed.epoch:
            # Where the other streams run on, this stream alone has lost its clock, and must stay beside them.
            alone = any(
                other.end > before.end + _INTERLEAVING
                and lanes[n].packets.runs[other.epoch].last_position > placed.position
                for n, other in latest.items()
            )
            if alone and abs(before.end - placed.start) > STEP_BACK:
                placed.shift += round((before.end - placed.start) / placed.time_base)
            apart = not alone and (apart or placed.start < before.end)
        if apart:
            groups.append([])
            placed.shift = 0
            latest, start, end = {}, placed.start, placed.end
        groups[-1].append(placed)
        latest[number] = placed
        start, end = min(start, placed.start), max(end, placed.end)
    return groups


def _longest_pause(lanes: Sequence[Lane]) -> Fraction:
    if lanes[0].packets.wrap or any(lane.packets.stream.codec_type == "audio" for lane in lanes):
        return Fraction(LONG_GAP)
    usual = _usual_interval(lanes[0]) * lanes[0].packets.stream.time_base
    return max(Fraction(_SILENT_GAP), _SLIDE_FACTOR * usual)


def trimmed(length: Fraction, trim: Trim) -> tuple[Fraction, Fraction]:
    if length > limits.SECONDS:
        message = f"The file lasts {float(length) / 3600:.1f} hours; the limit is {limits.SECONDS // 3600}."
        raise RushesError(Code.OVER_LIMIT, message)
    if trim.start and trim.start >= length:
        message = f"The trim starts at {trim.start:g} s, but the file ends at {float(length):.1f} s."
        raise RushesError(Code.PROFILE_MISMATCH, message)
    return Fraction(str(trim.start)), min(length, Fraction(str(trim.end))) if trim.end else length
