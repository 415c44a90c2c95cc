"""One map from source time to output time, made from packet timestamps.

The rule for jumps: where time steps back, or no stream has anything for long, the gap is closed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from statistics import median_low

from rushes.media.packets import LONG_GAP, Packets, Run
from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Feed, Span

_SILENT_GAP = 60  # seconds; a screen recording without sound may rest for a while
_SLIDE_FACTOR = 20  # and a slide show for this many times its usual interval


@dataclass
class Placed:
    """A run, with the times at which something of it can be shown or heard."""

    run: Run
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
        steps = [(0, self.runs[0].shift)]
        steps += [(b.run.position, b.shift - a.shift) for a, b in pairwise(self.runs)]
        return Feed(selector=selector, shifts=tuple(step for step in steps if step[1]), wrap=self.packets.wrap)


def lane_of(packets: Packets, lag: int = 0) -> Lane:
    """`lag` is how many ticks after its decoding time a frame is shown, where packets have no pts."""
    lane, video = Lane(packets), packets.stream.codec_type == "video"
    # A stream that marks no keyframe at all is decoded from its beginning.
    opened = not video or not any(run.keys for run in packets.runs)
    for run in packets.runs:
        clock = [time + lag for time in run.dts] if video and packets.lacks_pts else run.pts
        first = 0 if opened or not run.keys else run.keys[0].packet
        if not opened and not run.keys:
            continue
        # Before the first keyframe there is nothing to decode from, and that goes for its leading B-frames.
        floor = min(clock) if opened else clock[first]
        opened = True
        times = sorted(
            time for number, time in enumerate(clock[first:], first) if time >= floor and number not in run.hidden
        )
        if times:
            keys = [(clock[key.packet], key.position) for key in run.keys]
            lane.runs.append(Placed(run, times, keys, packets.stream.time_base, run.last_duration))
    if video and lane.runs:
        _mend_tails(lane)
    return lane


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
            # A wrapping clock is moved to zero, so that it cannot wrap again.
            end = start if not lanes[0].packets.wrap else Fraction(0)
        spans.append(Span(start=start, shift=end - start))
        for placed in group:
            placed.shift = round((end - start) / placed.time_base)
        end = max(placed.end for placed in group)
    return tuple(spans)


def _group(lanes: Sequence[Lane]) -> list[list[Placed]]:
    gap = _longest_pause(lanes)
    by_position = any(lane.packets.goes_back for lane in lanes)
    runs = [(number, placed) for number, lane in enumerate(lanes) for placed in lane.runs]
    runs.sort(key=lambda item: item[1].run.position if by_position else item[1].start)
    groups: list[list[Placed]] = []
    reached: dict[int, Fraction] = {}  # by lane, within the present group
    start = end = Fraction(0)
    for number, placed in runs:
        repeats = placed.start < reached.get(number, placed.start)
        if not groups or repeats or placed.start > end + gap or placed.end < start - gap:
            groups.append([])
            reached, start, end = {}, placed.start, placed.end
        groups[-1].append(placed)
        reached[number] = placed.times[-1] * placed.time_base
        start, end = min(start, placed.start), max(end, placed.end)
    return groups


def _longest_pause(lanes: Sequence[Lane]) -> Fraction:
    if lanes[0].packets.wrap or any(lane.packets.stream.codec_type == "audio" for lane in lanes):
        return Fraction(LONG_GAP)
    usual = _usual_interval(lanes[0]) * lanes[0].packets.stream.time_base
    return max(Fraction(_SILENT_GAP), _SLIDE_FACTOR * usual)
