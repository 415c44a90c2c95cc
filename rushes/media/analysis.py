"""Sharing x264's analysis: the lowest rung leads, and the others follow its frame types and macroblock tree.

x264 reads an analysis only in a second pass, which takes a bitrate and no CRF. But with the tree on, a CRF is one
quantiser for all frames, plus each macroblock's offset. So a follower asks for an impossibly low bitrate, and its
`qmax` holds it at that quantiser. It then cannot obey a cap.
"""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

from rushes.media import cap, tonemap
from rushes.media.encoders import crf_of
from rushes.model.plan import Picture, Rung
from rushes.model.profile import Video

_FRAME = re.compile(r" q:([\d.]+) .*tex:(\d+) mv:(\d+) misc:(\d+)")
_BITS = re.compile(r"tex:\d+ mv:\d+ misc:\d+")
_COARSEST = 51
_HEADROOM = 3  # qmax also clips the offsets, so it lies this much higher, and they this much lower
_INTRA, _INTRA_BONUS = 2, 2.9  # x264's slice type, and its ipratio in steps of the quantiser
_GROWTH = 0.85  # bits grow with about this power of the pixels


def is_worth_sharing(picture: Picture, followers: Sequence[Rung]) -> bool:
    """The source is decoded once more for it, which must cost less than the followers save."""
    return _pixels(picture) <= sum(map(_pixels, followers)) and not (picture.interlaced or tonemap.is_needed(picture))


@dataclass(frozen=True)
class Analysis:
    """Of one chunk. Its files are in the task's folder."""

    folder: Path
    leader: Rung
    rate: Fraction
    spec: Video

    def leading(self) -> dict[str, Any]:
        # All rungs gain from a better choice of B-frames, and at this size it is cheap.
        return {"fastfirstpass": 0, "x264opts": f"pass=1:stats={self._stats.name}:b-adapt=2"}

    def suits(self, rung: Rung) -> bool:
        """Whether the leader's frames suggest that this rung will not need its cap."""
        scale, wanted = (_pixels(rung) / _pixels(self.leader)) ** _GROWTH, self._quantiser(rung)
        return cap.allows(rung, self.rate, (bits * scale * 2 ** ((q - wanted) / 6) for q, bits in self.frames))

    def following(self, rung: Rung) -> dict[str, Any]:
        """Writes the rung's own copy of the analysis, and returns its options."""
        wanted = self._quantiser(rung)
        qmax = min(max(1, round(wanted + _HEADROOM)), _COARSEST)
        stats = f"{rung.name}.stats"
        # x264 then expects no bits at all, and never finds that it has some to spare.
        (self.folder / stats).write_text(_BITS.sub("tex:0 mv:0 misc:0", self._stats.read_text()))
        tree = self._stats.with_suffix(".stats.mbtree").read_bytes()
        (self.folder / f"{stats}.mbtree").write_bytes(self._shifted(tree, wanted - qmax))
        options = f"pass=2:stats={stats}:zones=0,{2**31 - 1},q={_COARSEST}"
        return {"crf": -1, "b:v": "1k", "qmax": qmax, "x264opts": options}

    def _quantiser(self, rung: Rung) -> float:
        """What x264 makes of a CRF, at its default qcomp of 0.6. Frames that are shown briefly get less."""
        return crf_of(rung, self.spec) + 5.4 + 2.4 * math.log2(max(1.0, float(self.rate)) / 25)

    @cached_property
    def frames(self) -> list[tuple[float, int]]:
        """The quantiser and the bits of each that the leader has encoded. Without any, x264 is never started."""
        found = _FRAME.findall(self._stats.read_text()) if self._stats.exists() else []
        return [(float(q), sum(map(int, bits))) for q, *bits in found]

    @property
    def _stats(self) -> Path:
        return self.folder / f"{self.leader.name}.stats"

    def _shifted(self, tree: bytes, steps: float) -> bytes:
        """For each reference frame, the file has its type, and each macroblock's offset in 256ths of a step."""
        frame = struct.Struct(f">B{math.ceil(self.leader.width / 16) * math.ceil(self.leader.height / 16)}h")
        shifted = []
        for kind, *offsets in frame.iter_unpack(tree):
            shift = round(256 * (steps - _INTRA_BONUS * (kind == _INTRA)))
            shifted.append(frame.pack(kind, *(offset + shift for offset in offsets)))
        return b"".join(shifted)


def _pixels(frame: Rung | Picture) -> int:
    return frame.width * frame.height
