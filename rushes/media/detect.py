"""Shot changes, and black, frozen and silent stretches. One decode of the picture serves all that concern it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from rushes.media.filters import Node
from rushes.media.footage import Footage

_SIZE = 144
_FLASH_SECONDS = 0.25  # a change this soon after another is the end of a flash, or the same cut again
_STILL = 0.002  # of the full range; ffmpeg's own 0.001 takes an encoder's noise for movement
_SETTLE_SECONDS = 0.3  # for so long after a keyframe, an encoder goes on refining a still picture
_PICTURE_MARKS = {
    "cut": "lavfi.scd.time",
    "black": "lavfi.black_start",
    "lit": "lavfi.black_end",
    "frozen": "lavfi.freezedetect.freeze_start",
    "moving": "lavfi.freezedetect.freeze_end",
}
_SOUND_MARKS = {"silent": "lavfi.silence_start", "heard": "lavfi.silence_end"}


class Stretch(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Seen(NamedTuple):
    shots: list[Stretch]
    black: list[Stretch]
    frozen: list[Stretch]


async def watch(footage: Footage, cut_threshold: float, black_seconds: float, frozen_seconds: float) -> Seen:
    def finish(frames: Node) -> Node:
        frames = frames.filter("scdet", threshold=cut_threshold).filter("blackdetect")
        frames = frames.filter("freezedetect", noise=_STILL, duration=0.1)
        return _printed(frames, "metadata", _PICTURE_MARKS)

    await footage.watch(_SIZE, finish)
    edges = [0.0]
    for time in _times(footage.runner.folder / "cut"):
        if time - edges[-1] >= _FLASH_SECONDS:
            edges.append(time)
    black = [each for each in _stretches(footage, "black", "lit") if each.seconds >= black_seconds - 0.001]
    assert footage.plan.video
    keyframes = [float(frame / footage.plan.video.rate) for frame in footage.plan.video.boundaries]
    still = _bridged(_stretches(footage, "frozen", "moving"), keyframes, edges)
    # Black stands still too, and is told once.
    frozen = [each for each in still if each.seconds >= frozen_seconds and _overlap(each, black) < each.seconds / 2]
    return Seen(list(map(Stretch, edges, [*edges[1:], footage.seconds], strict=True)), black, frozen)


async def listen(footage: Footage, silence_db: float, silent_seconds: float) -> list[Stretch]:
    def finish(samples: Node) -> Node:
        samples = samples.filter("silencedetect", noise=f"{silence_db}dB", duration=silent_seconds)
        return _printed(samples, "ametadata", _SOUND_MARKS)

    await footage.listen(finish)
    return _stretches(footage, "silent", "heard")


def _printed(stream: Node, printer: str, marks: dict[str, str]) -> Node:
    for file, key in marks.items():
        stream = stream.filter(printer, mode="print", key=key, file=file)
    return stream.output("-", format="null")


def _times(path: Path) -> list[float]:
    return [max(0, float(time)) for time in re.findall(r"^lavfi\.\S+=(\S+)$", path.read_text(), re.MULTILINE)]


def _stretches(footage: Footage, starts: str, ends: str) -> list[Stretch]:
    """The filters do not mark the end of a stretch that lasts to the end."""
    times = (_times(footage.runner.folder / name) for name in (starts, ends))
    return [Stretch(*pair) for pair in zip_longest(*times, fillvalue=footage.seconds)]


def _bridged(pieces: Iterable[Stretch], keyframes: Sequence[float], cuts: Sequence[float]) -> list[Stretch]:
    """Each keyframe draws a still picture a little differently, which is no movement."""
    joined: list[Stretch] = []
    for piece in pieces:
        end = joined[-1].end if joined else -1
        if _any_in(keyframes, piece.start - _SETTLE_SECONDS, end) and not _any_in(cuts, end, piece.start):
            piece = Stretch(joined.pop().start, piece.end)
        joined.append(piece)
    return joined


def _any_in(times: Sequence[float], first: float, last: float) -> bool:
    return bisect_left(times, first - 0.001) < bisect_right(times, last + 0.001)


def _overlap(one: Stretch, others: Iterable[Stretch]) -> float:
    return sum(max(0, min(one.end, other.end) - max(one.start, other.start)) for other in others)
