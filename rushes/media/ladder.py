"""The rungs for a picture. A rung of size 720 fits into 1280x720, turned upright for a portrait source."""

from collections.abc import Sequence
from fractions import Fraction

from rushes.model.plan import Rung
from rushes.model.profile import RungSpec

# H.264 table A-1: level, macroblocks a second, macroblocks a frame, kb/s for the High profile.
_H264_LEVELS = (
    ("3.0", 40_500, 1_620, 12_500),
    ("3.1", 108_000, 3_600, 17_500),
    ("3.2", 216_000, 5_120, 25_000),
    ("4.0", 245_760, 8_192, 25_000),
    ("4.2", 522_240, 8_704, 62_500),
    ("5.0", 589_824, 22_080, 168_750),
    ("5.1", 983_040, 36_864, 300_000),
    ("5.2", 2_073_600, 36_864, 300_000),
    ("6.0", 4_177_920, 139_264, 300_000),
    ("6.2", 16_711_680, 139_264, 1_000_000),
)
_CAP_1080P = {"h264": 6000, "hevc": 4200, "av1": 3600}  # kb/s, up to 30 frames a second


def build_ladder(
    shown: tuple[int, int], rate: Fraction, specs: Sequence[RungSpec], hdr: bool = False
) -> tuple[Rung, ...]:
    """Never upscales: rungs above the source give way to one of the source's own size. H.264 is never HDR."""
    own = max(Fraction(min(shown)), Fraction(max(shown) * 9, 16))
    rungs: dict[str, Rung] = {}
    for spec in sorted(specs, key=lambda spec: spec.size):
        rung = _rung(shown, own, rate, spec).replace(hdr=hdr and spec.codec != "h264")
        if spec.size >= own:
            # A rung just under the source's own size would be its twin.
            rungs = {name: r for name, r in rungs.items() if r.codec != rung.codec or _distinct(r, rung)}
        rungs.setdefault(rung.name, rung)
    return tuple(sorted(rungs.values(), key=lambda rung: (-rung.width * rung.height, rung.codec != "h264")))


def _distinct(lower: Rung, upper: Rung) -> bool:
    return lower.name == upper.name or max(lower.width, lower.height) * 1.1 < max(upper.width, upper.height)


def _rung(shown: tuple[int, int], own: Fraction, rate: Fraction, spec: RungSpec) -> Rung:
    size = min(own, Fraction(spec.size))
    # 4:2:0 needs even sides.
    width, height = (max(2, min(side // 2, round(side * size / own / 2)) * 2) for side in shown)
    cap = _CAP_1080P[spec.codec] * (width * height / (1920 * 1080)) ** 0.75 * (1.5 if rate > 31 else 1)
    max_kbps = spec.max_kbps or max(200, round(cap / 10) * 10)
    return Rung(
        name=f"{int(size) // 2 * 2}p" + ("" if spec.codec == "h264" else f"-{spec.codec}"),
        width=width,
        height=height,
        codec=spec.codec,
        crf=spec.crf,
        priority=spec.priority,
        reduced=size < own,
        max_kbps=max_kbps,
        level=_h264_level(width, height, rate, max_kbps),
    )


def _h264_level(width: int, height: int, rate: Fraction, kbps: int) -> str:
    across, down = -(-width // 16), -(-height // 16)
    for level, per_second, per_frame, max_kbps in _H264_LEVELS:
        frame_fits = across * down <= per_frame and max(across, down) ** 2 <= 8 * per_frame
        if frame_fits and across * down * rate <= per_second and 2 * kbps <= max_kbps:
            return level
    return _H264_LEVELS[-1][0]
