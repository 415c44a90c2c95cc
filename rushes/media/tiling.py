"""Cutting the output into segments, chunks and pieces of sound, and finding where each chunk starts reading."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, Self

from rushes.model.names import IDLE_PRIORITY
from rushes.model.plan import Chunk, Picture, Plan, Rung, Seek
from rushes.model.profile import Preset, Profile

# Seconds. A shorter last segment joins the one before it, whose length still rounds to the target duration.
STUB = Fraction(2, 5)
_CHUNK_PIXELS = 1_200_000_000  # about 30 s of a 720p25 ladder
_IDLE_SHORTER = 6
_CODEC_COST = {"h264": 1, "hevc": 6, "av1": 5}
_PRESET_COST = {"veryfast": 1.5, "faster": 2, "fast": 2.5, "medium": 3, "slow": 4, "slower": 8}  # beside superfast
_FURTHER_BACK = 30  # seconds; enough for an encoder that refreshes the picture gradually
_FIRST_PIECE, _SHORTEST_PIECE, _LONGEST_PIECE = 8, 16, 120  # seconds


@dataclass(frozen=True)
class Cuts:
    """What decides the cuts, besides the source and the profile. Cuts never change a frame."""

    slots: int = 1  # how many tasks can run at once
    chunks: Sequence[int] = (0,)  # cuts that work has been started on, which are kept. In frames.
    pieces: Sequence[int] = (0,)  # likewise, in segments of sound
    idle: bool = False  # the asset is idle work
    alone: bool = False  # nobody can watch the opening early, and no other title waits for a slot

    @classmethod
    def like(cls, earlier: Plan | None, profile: Profile, slots: int, idle: bool) -> Self:
        if not earlier or not earlier.video:
            return cls(slots, idle=idle)
        if earlier.profile.video != profile.video:  # its chunks were sized for another cost
            return cls(slots, pieces=earlier.pieces, idle=idle)
        ends = (earlier.video.boundaries[chunk.last] for chunk in earlier.video.chunks)
        return cls(slots, sorted({0, *ends}), earlier.pieces, idle)


class Keyframe(NamedTuple):
    time: Fraction  # on the output's clock
    seek: Seek


def segment_boundaries(frames: int, rate: Fraction, seconds: float) -> tuple[int, ...]:
    starts = list(range(0, frames, max(1, round(rate * Fraction(seconds)))))
    if len(starts) > 1 and frames - starts[-1] < rate * STUB:
        starts.pop()
    return (*starts, frames)


def longest_chunk(
    picture: Picture, rungs: Sequence[Rung], rate: Fraction, preset: Preset, idle: bool = False
) -> Fraction:
    """Seconds that cost about the same for any title. Nothing is pre-empted, so idle work comes in short chunks."""
    budget = _CHUNK_PIXELS // (_IDLE_SHORTER if idle or any(rung.priority == IDLE_PRIORITY for rung in rungs) else 1)
    encoded = sum(rung.width * rung.height * _CODEC_COST[rung.codec] for rung in rungs if not rung.copied)
    return budget / (rate * (int(encoded * _PRESET_COST.get(preset, 1)) + picture.width * picture.height // 4))


def _extended(kept: Sequence[int], end: int, size: Callable[[int], int]) -> list[int]:
    edges = [edge for edge in kept if edge <= end]
    while edges[-1] < end:
        edges.append(min(end, edges[-1] + max(1, size(edges[-1]))))
    return edges


def chunk_edges(boundaries: Sequence[int], ready: int, longest: Fraction, fixed: bool, cuts: Cuts) -> list[int]:
    """Segment numbers at which chunks are cut, up to frame `ready`. `longest` is in frames."""
    end = max(0, bisect_right(boundaries, ready) - 1)
    most = round(longest / boundaries[1])
    numbers = {frame: number for number, frame in enumerate(boundaries)}

    kept = [numbers[frame] for frame in cuts.chunks if frame in numbers and numbers[frame] <= end]
    if fixed:
        return _extended(kept, end, lambda start: most)
    # The first is short, so that the reviewer can start. The rest are whole waves, so that all slots end together.
    if cuts.alone:
        most *= 2
    elif len(kept) == 1 and end:
        kept = [0, 1 if boundaries[end] > 1.5 * boundaries[1] else end]  # a scrap is not worth an ffmpeg of its own
    rest = end - kept[-1]
    count = min(rest, cuts.slots * math.ceil(rest / (cuts.slots * max(1, most))))
    if len(kept) == 2 and rest < 2 * cuts.slots - 1:  # a brief title is one wave, since starting x264 has its price
        count = min(rest, cuts.slots - 1)
    return kept + [kept[-1] + rest * (number + 1) // count for number in range(count)]


def piece_edges(duration: Fraction, seconds: float, whole: bool, exact: bool, cuts: Cuts) -> tuple[int, ...]:
    """Segment numbers at which the sound is cut. Unless the source is `whole`, more of it will follow."""
    step = Fraction(seconds)
    end = max(1, math.ceil((duration - STUB) / step)) if whole else max(0, math.floor(duration / step))
    shortest = math.ceil(_SHORTEST_PIECE / step)

    def size(start: int) -> int:
        # Without exact timestamps each piece is decoded from the beginning. Doubling keeps the sum of that linear.
        length = max(round(_LONGEST_PIECE / step), 0 if exact else start)
        length = math.ceil(_FIRST_PIECE / step) if not (start or cuts.alone) else length
        return end - start if whole and end - start - length < 2 * shortest else length

    kept = [edge for edge in cuts.pieces if edge < end or not whole]
    edges = _extended(kept or [0], end, size)
    if not whole and len(edges) > max(2, len(kept)) and edges[-1] - edges[-2] < shortest:
        edges.pop()
    return tuple(edges)


def chunks_at(
    edges: Sequence[int], boundaries: Sequence[int], rate: Fraction, keyframes: Sequence[Keyframe], lead: int
) -> tuple[Chunk, ...]:
    """Each chunk decodes from `lead` frames before its first one, or earlier."""
    times = [keyframe.time for keyframe in keyframes]

    def seeks(frame: int) -> tuple[Seek, ...]:
        # A source frame is shown from the output frame nearest to it. The margin covers rounding.
        latest = (frame - lead + Fraction(45, 100)) / rate
        best = bisect_left(times, latest) - 1
        earlier = min(best - 1, bisect_left(times, latest - _FURTHER_BACK) - 1)
        return (*(keyframes[number].seek for number in (best, earlier) if number > 0), Seek())

    return tuple(Chunk(first=a, last=b, seeks=seeks(boundaries[a])) for a, b in pairwise(edges))


def low_rung_first(chunks: tuple[Chunk, ...], rungs: Sequence[Rung]) -> tuple[Chunk, ...]:
    """The opening is decoded twice, so that the reviewer does not wait for the costly rungs."""
    if not chunks or len(rungs) < 2:
        return chunks
    names = tuple(rung.name for rung in rungs)
    return (chunks[0].replace(only=names[-1:]), chunks[0].replace(only=names[:-1]), *chunks[1:])
