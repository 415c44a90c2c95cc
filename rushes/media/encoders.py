"""Each encoder's options. Every chunk of a rung must come out with the same init segment."""

import math
from typing import Any

from rushes.media import cap, gpu
from rushes.model.plan import Picture, Rung, VideoPlan
from rushes.model.profile import Video

# At 11, SVT-AV1 can leave a part of the picture that has changed as it was in an earlier frame.
_AV1_PRESETS = {"ultrafast": 10, "superfast": 10, "veryfast": 9, "faster": 9, "fast": 8, "medium": 7}
REDUCED_CRF = 1.5  # a scaled-down H.264 rung loses more to the scaler than to the encoder
_NO_OWN_KEYFRAMES = 10_000  # more frames than any segment has
# superfast switches off the macroblock tree, which is the cheapest saving of bytes that x264 has. Fixed B-frames make
# its lookahead nearly free, and those that nothing refers to need no filtering. See docs/performance.md.
_SUPERFAST = (
    "mbtree=1:rc-lookahead=16:b-adapt=0:b-pyramid=none:weightp=0:weightb=0:partitions=i8x8"
    ":deadzone-inter=8:deadzone-intra=8"
)
_SUPERFAST_CRF = 2  # the narrow dead zones keep more detail, so a CRF this much higher gives the same quality
# Few macroblocks of a still picture are coded at all, so those can have care. A change lasts as a keyframe does.
_STILL = "subme=0:partitions=i8x8,i4x4:ipratio=1:pbratio=2.5"
_TRELLIS_FROM = 16  # a finer quantiser leaves so many coefficients that weighing them is dear


def crf_of(rung: Rung, spec: Video) -> float:
    return rung.crf or spec.crf + REDUCED_CRF * (rung.reduced and rung.codec == "h264")


def encoder_options(rung: Rung, video: VideoPlan, spec: Video) -> dict[str, Any]:
    """One thread each: the cores are filled with chunks, which wastes less than an encoder's own threads."""
    spec = spec.replace(crf=crf_of(rung, spec))
    capped = {**cap.enforced(rung), "g": _NO_OWN_KEYFRAMES}
    if video.device == "nvenc":
        return {**capped, **gpu.nvenc_options(rung, video, spec)}
    if rung.codec == "h264":
        # stitchable keeps the headers from depending on the content.
        tuned = spec.preset == "superfast"
        tuning = ["stitchable=1:scenecut=0:aq-strength=0.6", "bframes=0" * (not video.delay)]
        return {
            **capped,
            "c:v": "libx264",
            "preset": spec.preset,
            "crf": spec.crf + _SUPERFAST_CRF * tuned,
            "threads": 1,
            "level": rung.level,
            "forced-idr": 1,
            "x264-params": ":".join(filter(None, tuning)),
            **({"x264opts": _SUPERFAST} if tuned else {}),
        }
    if rung.codec == "hevc":
        tuning = [
            "open-gop=0:scenecut=0:info=0:pools=1:frame-threads=1:log-level=error",
            "bframes=0" * (not video.delay),
        ]
        return {
            **capped,
            "c:v": "libx265",
            "tag:v": "hvc1",  # the only form that Apple's players take
            "preset": spec.preset,
            "crf": spec.crf + 1,  # about the same quality as H.264 at the profile's CRF
            "forced-idr": 1,
            "x265-params": ":".join(filter(None, [*tuning, *_x265_levels(video.picture) * rung.hdr])),
        }
    return {
        **capped,
        "c:v": "libsvtav1",
        "preset": _AV1_PRESETS.get(spec.preset, 5),
        "crf": round(spec.crf + 9),
        "svtav1-params": ":".join(["lp=1:scd=0", *_svt_levels(video.picture) * rung.hdr]),
    }


def still_options(rung: Rung, spec: Video, stillness: int) -> dict[str, Any]:
    """For a still chunk, over superfast's. The headers stay the same, so the chunks of one rung can differ in this.

    The tree would find that nearly every macroblock lasts, and make it finer the longer it does. A fixed quantiser
    does the same without any analysis.
    """
    quantiser = max(1, math.ceil(crf_of(rung, spec)) - stillness)
    return {"crf": -1, "qp": quantiser, "x264opts": f"{_SUPERFAST}:{_STILL}:trellis={int(quantiser >= _TRELLIS_FROM)}"}


def _x265_levels(picture: Picture) -> list[str]:
    """HDR10's static metadata, in the SEI message's own units."""
    display = [round(value * (10_000 if n > 7 else 50_000)) for n, value in enumerate(picture.mastering_display)]
    return _levels("master-display", display, "max-cll", picture)


def _svt_levels(picture: Picture) -> list[str]:
    return _levels("mastering-display", [float(value) for value in picture.mastering_display], "content-light", picture)


def _levels(display_name: str, display: list[Any], light_name: str, picture: Picture) -> list[str]:
    found = ["{}=G({},{})B({},{})R({},{})WP({},{})L({},{})".format(display_name, *display)] if display else []
    return found + (["{}={},{}".format(light_name, *picture.light_levels)] if picture.light_levels else [])
