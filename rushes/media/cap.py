"""A rung's cap on its bitrate. An encode that goes without it must be seen to have stayed under it."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

from rushes.model.plan import Rung

_BUFFER_SECONDS = 2


def enforced(rung: Rung) -> dict[str, Any]:
    return {"maxrate": f"{rung.max_kbps}k", "bufsize": f"{_BUFFER_SECONDS * rung.max_kbps}k"}


def watched(rung: Rung) -> dict[str, Any]:
    """In place of that, ffmpeg lists the frames' sizes in the task's folder."""
    return {"maxrate": 0, "bufsize": 0, "stats_mux_pre": f"{rung.name}.sizes", "stats_mux_pre_fmt": "{size}"}


def was_kept(rung: Rung, rate: Fraction, folder: Path) -> bool:
    return allows(rung, rate, (8 * int(size) for size in (folder / f"{rung.name}.sizes").read_text().split()))


def allows(rung: Rung, rate: Fraction, frames: Iterable[float]) -> bool:
    """Whether the decoder's buffer always has the next frame's bits. x264 takes it to be nine tenths full at first."""
    full, refill = _BUFFER_SECONDS * 1000 * rung.max_kbps, 1000 * rung.max_kbps / float(rate)
    held = 0.9 * full
    for bits in frames:
        if bits > held:
            return False
        held = min(full, held - bits + refill)
    return True
