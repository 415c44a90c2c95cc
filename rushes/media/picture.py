"""What the source's frames look like: shape, orientation and colour."""

from collections.abc import Sequence
from fractions import Fraction

from rushes.media.probe import Frame, Looks, Stream
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Picture

_MATRICES = {
    **dict.fromkeys(("bt470bg", "smpte170m"), "bt601"),
    **dict.fromkeys(("bt2020nc", "bt2020c"), "bt2020"),
    **{name: name for name in ("bt709", "fcc", "smpte240m")},
}
_DISPLAY = (
    *(f"{colour}_{axis}" for colour in ("green", "blue", "red", "white_point") for axis in "xy"),
    *("max_luminance", "min_luminance"),
)


def describe(stream: Stream, frames: Sequence[Frame]) -> Picture:
    """`frames` are samples from across the file. Where the size changes, the largest one counts."""
    if stream.side_data("dv_profile").get("dv_profile") == 5:
        message = "Dolby Vision profile 5 has no HDR10 or HLG layer to show. Export it as profile 8."
        raise RushesError(Code.UNDECODABLE, message)
    frame = max(frames, key=lambda frame: frame.width * frame.height)
    crop = stream.side_data("crop_top")
    width = frame.width - crop.get("crop_left", 0) - crop.get("crop_right", 0)
    height = frame.height - crop.get("crop_top", 0) - crop.get("crop_bottom", 0)

    def colour(field: str) -> str:
        return next((v for v in (getattr(frame, field), getattr(stream, field)) if v != "unknown"), "unknown")

    display, light = (frames[0].side_data(name) or stream.side_data(name) for name in ("green_x", "max_content"))
    # Players take untagged standard definition for BT.601, and anything larger for BT.709.
    guess = "bt601" if max(width, height) < 1280 and min(width, height) <= 576 else "bt709"
    return Picture(
        width=width,
        height=height,
        pixel_aspect=_pixel_aspect(frame),
        turns=_turns(stream) or _turns(frames[0]),
        interlaced=any(frame.interlaced_frame for frame in frames),
        matrix=_MATRICES.get(colour("color_space"), guess),
        primaries=colour("color_primaries"),
        transfer=colour("color_transfer"),
        mastering_display=tuple(Fraction(display[name]) for name in _DISPLAY if display.keys() >= set(_DISPLAY)),
        light_levels=(light["max_content"], light["max_average"]) if light else (),
    )


def _pixel_aspect(frame: Frame) -> Fraction:
    across, down = map(int, frame.sample_aspect_ratio.split(":"))
    aspect = Fraction(across, down) if across > 0 and down > 0 else Fraction(1)
    # 3201:3200 is the rounding of some earlier scaling, and a ratio beyond 1:8 is a damaged header.
    return aspect if abs(aspect - 1) > 0.005 and 1 / 8 <= aspect <= 8 else Fraction(1)


def _turns(looks: Looks) -> tuple[str, ...]:
    rows = looks.side_data("displaymatrix").get("displaymatrix", "").strip().splitlines()
    if not rows:
        return ()
    (a, b), (c, d) = (map(int, row.split()[1:3]) for row in rows[:2])
    if abs(b) > abs(a):
        if b > 0:
            return ("cclock_flip" if c > 0 else "clock",)
        return ("clock_flip" if c < 0 else "cclock",)
    return ("hflip",) * (a < 0) + ("vflip",) * (d < 0)
