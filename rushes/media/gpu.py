"""NVIDIA cards: which plans can use one, and the filters and the encoder for it.

`nvenc` keeps the frames on the card from decoder to encoder. `nvdec` is for cards without an encoder, such as the
H100: the card decodes and scales, and x264 encodes.
"""

from collections.abc import Collection
from typing import Any

from rushes.media import filters, tonemap
from rushes.media.filters import Node
from rushes.media.survey import Survey
from rushes.model.plan import Picture, Plan, Rung, VideoPlan
from rushes.model.profile import Video

INPUT = {"hwaccel": "cuda", "hwaccel_output_format": "cuda"}
_DECODERS = ("h264", "hevc")  # what every card since 2016 has
_PRESETS = {"ultrafast": "p1", "superfast": "p3", "veryfast": "p4", "faster": "p5", "fast": "p5"}


def placed(plan: Plan, survey: Survey, devices: Collection[str]) -> Plan:
    """Any card of the queue may get a chunk, so the plan asks only for what all of them can do."""
    if not devices or not plan.video or not survey.video or plan.profile.watermark:
        return plan
    picture, stream = plan.video.picture, survey.video
    decodes = stream.codec_name in _DECODERS and stream.pix_fmt == "yuv420p" and not stream.side_data_list
    plain = picture.matrix == "bt709" and not (picture.turns or picture.interlaced or tonemap.is_needed(picture))
    steady = len({(frame.width, frame.height, frame.sample_aspect_ratio) for frame in survey.frames}) == 1
    limited = all(looks.color_range != "pc" for looks in (stream, *survey.frames))
    if not (decodes and plain and steady and limited) or (plan.profile.video and plan.profile.video.scores):
        return plan
    encodes = set(devices) == {"nvenc"} and all(rung.codec == "h264" for rung in plan.video.rungs)
    return plan.replace(video=plan.video.replace(device="nvenc" if encodes else "nvdec"))


def as_planned(frames: Node, picture: Picture) -> Node:
    """A card can neither add bars nor convert levels. So frames that the survey did not foresee fail the chunk."""
    frames = frames.filter("select", f"eq(iw,{picture.width})*eq(ih,{picture.height})")
    return frames.filter("format", color_ranges="tv|unknown")


def scaled(frames: Node, rung: Rung) -> Node:
    frames = frames.filter("scale_cuda", rung.width, rung.height, interp_algo="bicubic", format="yuv420p")
    return filters.tagged(frames.filter("sidedata", mode="delete"), None)


def downloaded(frames: Node) -> Node:
    return frames.filter("hwdownload").filter("format", "yuv420p")


def nvenc_options(rung: Rung, video: VideoPlan, spec: Video) -> dict[str, Any]:
    return {
        "c:v": "h264_nvenc",
        "preset": _PRESETS.get(spec.preset, "p6"),
        "profile:v": "high",
        "level": rung.level,
        "rc": "vbr",
        "cq": round(spec.crf + 2),
        "b:v": 0,  # or the quality target is ignored
        "bf": min(2, video.delay),
        "b_ref_mode": "disabled",
        "forced-idr": 1,
        "no-scenecut": 1,
    }
