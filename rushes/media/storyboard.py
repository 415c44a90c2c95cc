"""Thumbnails, taken from a chunk's own decode, and the WebVTT file that places them."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import pstdev

from rushes.media import filters, gpu
from rushes.media.inputs import CLEAN
from rushes.media.runner import Runner
from rushes.media.subtitles import Cue, write_vtt
from rushes.model.errors import Code, RushesError
from rushes.model.plan import VideoPlan
from rushes.model.revision import Thumbnail

_SIDE = 240
_COLUMNS, _ROWS = 5, 10
_GLANCE = 16  # each thumbnail is also kept as 16x16 greys, by which the poster is chosen


def _frames(video: VideoPlan, first: int, end: int) -> range:
    """One a second at the start, and fewer further in, down to one in ten. It cannot depend on the title's length."""
    return range(first, end, round(min(max(Fraction(first, 60), video.rate), 10 * video.rate)))


def _sheet_shape(count: int) -> tuple[int, int]:
    return min(count, _COLUMNS), min(-(-count // _COLUMNS), _ROWS)


def outputs(frames: filters.Node, video: VideoPlan, first: int, end: int) -> list[filters.Node]:
    columns, rows = _sheet_shape(len(_frames(video, first, end)))
    few = frames.filter("framestep", _frames(video, first, end).step)
    small = (few if video.device == "cpu" else gpu.downloaded(few)).filter(
        "scale", *filters.fitted(video.storyboard_ladder[0], _SIDE)
    )
    copies = small.filter("setsar", 1).split()
    sheets = filters.for_jpeg(copies[0]).filter("tile", f"{columns}x{rows}")
    glances = copies[1].filter("scale", _GLANCE, _GLANCE, flags="area").filter("format", "gray")
    each = {**CLEAN, "fps_mode": "passthrough", "threads": 1, "flags": "+bitexact"}
    return [
        sheets.output(f"out/storyboard/{first}-%d.jpg", start_number=0, **{"q:v": 5}, **each),
        glances.output("glances.gray", format="rawvideo", **each),
    ]


def read_thumbnails(runner: Runner, video: VideoPlan, first: int, end: int) -> tuple[Thumbnail, ...]:
    greys, size = (runner.folder / "glances.gray").read_bytes(), _GLANCE**2
    frames = _frames(video, first, end)
    if len(greys) != len(frames) * size:  # where the only rung is copied, nothing else shows that it decodes
        raise RushesError(Code.UNDECODABLE, f"The picture from {float(first / video.rate):.1f} s on cannot be decoded.")
    columns, rows = _sheet_shape(len(frames))
    width, height = filters.fitted(video.storyboard_ladder[0], _SIDE)
    return tuple(
        Thumbnail(
            frame=frame,
            sheet=f"storyboard/{first}-{number // (columns * rows)}.jpg",
            box=(number % columns * width, number // columns % rows * height, width, height),
            contrast=round(pstdev(greys[number * size : (number + 1) * size])),
        )
        for number, frame in enumerate(frames)
    )


def index(thumbnails: Sequence[Thumbnail], video: VideoPlan) -> str:
    ends = [*(thumbnail.frame for thumbnail in thumbnails[1:]), video.boundaries[-1]]
    return write_vtt(
        Cue(shot.frame / video.rate, end / video.rate, f"{shot.sheet}#xywh={','.join(map(str, shot.box))}")
        for shot, end in zip(thumbnails, ends, strict=True)
    )
