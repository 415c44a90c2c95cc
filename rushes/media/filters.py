"""The filters that turn decoded source frames into upright, square-pixelled BT.709 frames on the grid."""

from fractions import Fraction
from typing import Any

import ffmpeg

from rushes.media import tonemap
from rushes.model.plan import Picture, Plan, Rung, VideoPlan
from rushes.model.profile import Watermark

Node = Any  # ffmpeg-python has no types
_CLOCK = 72_000_000  # ticks a second; whole for every usual frame rate and container clock
_TO_BT709 = {"out_color_matrix": "bt709", "out_range": "tv"}
# Without these, each change of matrix darkens the picture a little.
_EXACT = {"flags": "bicubic+accurate_rnd+full_chroma_int"}
# A sharper bicubic than ffmpeg's own, at the same cost. That one blurs rungs which are scaled from one another.
SHARP = {"param0": 0, "param1": 0.8}
# How long the last frame may be held beyond the plan, since a file's last packets do not always decode.
_SLACK = Fraction(1, 2)


def on_grid(frames: Node, plan: Plan, video: VideoPlan, first: int, end: int) -> Node:
    """Output frames `first` up to `end`, stamped with their numbers."""
    picture = video.picture
    if picture.interlaced:
        assert plan.profile.video
        mode = "send_field" if plan.profile.video.deinterlace == "fields" else "send_frame"
        # The deinterlacer cannot follow a change of size. Without one, this scaler does nothing.
        frames = frames.filter("scale", picture.width, picture.height, interl=-1)
        frames = frames.filter("bwdif", mode=mode, deint="interlaced")
    origin = round((plan.timeline.origin + video.lag) * _CLOCK)
    frames = frames.filter("settb", f"1/{_CLOCK}").filter("setpts", f"PTS-({origin})")
    # Frames are held only where the source has none. Anywhere else a missing frame must show in the count.
    opening = {"start_time": float(first / video.rate)} if first == 0 or first <= video.first_frame else {}
    frames = frames.filter("fps", str(video.rate), eof_action="pass", **opening)
    if (held := end - video.last_frame + round(_SLACK * video.rate)) > 0:
        frames = frames.filter("tpad", stop_mode="clone", stop=held)
    return frames.filter("trim", start_pts=first, end_pts=end)


def conformed(frames: Node, picture: Picture, top: Rung) -> Node:
    """Scale to the top rung first, so that tone mapping and turning work on as few pixels as can be."""
    width, height = (top.height, top.width) if picture.sideways else (top.width, top.height)
    # A source can change its shape on the way. Such frames are fitted in, with bars.
    mapped = tonemap.is_needed(picture) and not top.hdr
    colour = {**_TO_BT709, **({} if picture.matrix == "bt709" else _EXACT)}
    if from_601 := picture.matrix == "bt601" and not (mapped or top.hdr):
        colour["out_color_matrix"] = "bt601"
    shape = f"(dar/{float(picture.width * picture.pixel_aspect / picture.height):.6f})"
    frames = frames.filter(
        "scale",
        w=f"if(lt({shape},0.97),2*ceil({width}*{shape}/2),{width})",
        h=f"if(gt({shape},1.03),2*ceil({height}/{shape}/2),{height})",
        eval="frame",
        in_color_matrix=picture.matrix,
        **SHARP,
        **({"out_color_matrix": "bt2020", "out_range": "tv"} if top.hdr else {} if mapped else colour),
    )
    frames = (tone_mapped(frames) if mapped else frames).filter("format", "yuv420p10le" if top.hdr else "yuv420p")
    frames = frames.filter("pad", width, height, "(ow-iw)/2", "(oh-ih)/2", eval="frame")
    if from_601:
        frames = _other_matrix(frames, "bt470bg", "bt709")
    for turn in picture.turns:
        frames = frames.filter("transpose", turn) if "clock" in turn else frames.filter(turn)
    # Side data would be written into the output: rotation, HDR levels, a camera's own messages.
    return tagged(frames.filter("sidedata", mode="delete"), picture if top.hdr else None)


def scaled(frames: Node, rung: Rung) -> Node:
    return frames.filter("scale", rung.width, rung.height, **SHARP)


def tone_mapped(frames: Node) -> Node:
    """The task's folder must hold the table."""
    return frames.filter("format", "gbrp10le").filter("lut3d", tonemap.TABLE).filter("scale", **_TO_BT709, **_EXACT)


def tagged(frames: Node, hdr: Picture | None) -> Node:
    return frames.filter("setsar", 1).filter(
        "setparams",
        field_mode="prog",
        range="tv",
        color_primaries="bt2020" if hdr else "bt709",
        color_trc=hdr.transfer if hdr else "bt709",
        colorspace="bt2020nc" if hdr else "bt709",
        chroma_location="left",
    )


def watermarked(frames: Node, image: Node, mark: Watermark, top: Rung) -> Node:
    margin = round(min(top.width, top.height) * 0.03)
    image = image.filter("scale", max(2, round(top.width * mark.width)), -1).filter("format", "rgba")
    image = image.filter("colorchannelmixer", aa=mark.opacity)
    image = image.filter("scale", **_TO_BT709).filter("format", "yuva420p")
    x = margin if mark.corner.endswith("left") else f"W-w-{margin}"
    y = margin if mark.corner.startswith("top") else f"H-h-{margin}"
    return ffmpeg.filter([frames, image], "overlay", x=x, y=y)


def for_jpeg(frames: Node) -> Node:
    """JPEG is always full-range BT.601."""
    return frames.filter("scale", out_color_matrix="bt601", out_range="pc", **_EXACT).filter("format", "yuvj420p")


def for_poster(frames: Node) -> Node:
    """As `for_jpeg`, but cheaper, and only for frames that are limited-range BT.709."""
    return _other_matrix(frames, "bt709", "bt470bg", "pc")


def for_webp(frames: Node) -> Node:
    """WebP is always limited-range BT.601."""
    return _other_matrix(frames, "bt709", "bt470bg")


def _other_matrix(frames: Node, old: str, new: str, levels: str = "tv") -> Node:
    """The scaler would go by way of RGB, which costs as much as encoding."""
    return frames.filter("colorspace", all="bt709", iall="bt709", ispace=old, space=new, irange="tv", range=levels)


def fitted(rung: Rung, long_side: int) -> tuple[int, int]:
    scale = min(1, long_side / max(rung.width, rung.height))
    return max(2, round(rung.width * scale / 2) * 2), max(2, round(rung.height * scale / 2) * 2)
