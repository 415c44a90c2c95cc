"""HDR and wide gamuts to BT.709, as a fixed 3D lookup table.

A fixed curve gives every chunk the same brightness. Light is counted in units of HDR reference white,
203 cd/m² (ITU-R BT.2408), which lands at 82% of the SDR signal and leaves the rest for highlights.
"""

import asyncio
import math
from functools import cache
from itertools import product
from pathlib import Path

from rushes.model.plan import Picture

TABLE = "colour.cube"
_POINTS = 33
_WHITE = 203
_KNEE = 0.25  # up to here the picture is left as it is
_GAMMA = 2.4  # ITU-R BT.1886
_BT2020 = ((1.6605, -0.5876, -0.0729), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1188))
_P3 = ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0982))
_TO_BT709 = {"bt2020": _BT2020, "smpte431": _P3, "smpte432": _P3}
_SAME = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


def is_needed(picture: Picture) -> bool:
    return picture.hdr or picture.primaries in _TO_BT709


async def write_table(folder: Path, picture: Picture) -> None:
    if is_needed(picture):
        (folder / TABLE).write_text(await asyncio.to_thread(_table, picture.primaries, picture.transfer))


@cache
def _table(primaries: str, transfer: str) -> str:
    """In the .cube format, where red runs fastest."""
    hlg, pq = transfer == "arib-std-b67", transfer == "smpte2084"
    decode = _hlg if hlg else _pq if pq else lambda signal: signal**_GAMMA
    matrix = _BT2020 if primaries == "unknown" else _TO_BT709.get(primaries, _SAME)
    lines = [f"LUT_3D_SIZE {_POINTS}"]
    for b, g, r in product([decode(step / (_POINTS - 1)) for step in range(_POINTS)], repeat=3):
        # HLG holds the scene's light. This is BT.2100's rendering of it on a display of 1000 cd/m².
        gain = 1000 / _WHITE * (0.2627 * r + 0.678 * g + 0.0593 * b) ** 0.2 if hlg else 1
        light = _into_gamut([gain * (x * r + y * g + z * b) for x, y, z in matrix])
        # One factor for all three, taken from the brightest, keeps the hue.
        peak = max(light)
        factor = _roll_off(peak) / peak if (hlg or pq) and peak > _KNEE else 1
        lines.append(" ".join(f"{min(1, value * factor) ** (1 / _GAMMA):.4f}" for value in light))
    return "\n".join(lines) + "\n"


def _pq(signal: float) -> float:
    """SMPTE ST 2084."""
    power = signal ** (32 / 2523)
    return 10_000 / _WHITE * math.pow(max(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power), 8192 / 1305)


def _hlg(signal: float) -> float:
    """ITU-R BT.2100, table 5."""
    return signal**2 / 3 if signal <= 0.5 else (math.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12


def _into_gamut(light: list[float]) -> list[float]:
    """A colour that BT.709 lacks is mixed with the grey of its own luminance until it fits."""
    if (lowest := min(light)) >= 0:
        return light
    grey = max(0, 0.2126 * light[0] + 0.7152 * light[1] + 0.0722 * light[2])
    return [max(0, grey + (value - grey) * grey / (grey - lowest)) for value in light]


def _roll_off(light: float) -> float:
    over = (light - _KNEE) / (1 - _KNEE)
    return _KNEE + (1 - _KNEE) * over / (1 + over)
