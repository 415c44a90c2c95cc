"""Each encoder's options. Every chunk of a rung must come out with the same init segment."""

from typing import Any

from rushes.model.plan import Rung, VideoPlan
from rushes.model.profile import Video

_AV1_PRESETS = {"ultrafast": 12, "superfast": 11, "veryfast": 10, "faster": 9, "fast": 8, "medium": 7}
_NO_OWN_KEYFRAMES = 10_000  # more frames than any segment has


def encoder_options(rung: Rung, video: VideoPlan, spec: Video) -> dict[str, Any]:
    """One thread each: the cores are filled with chunks, which wastes less than an encoder's own threads."""
    capped = {"maxrate": f"{rung.max_kbps}k", "bufsize": f"{2 * rung.max_kbps}k", "g": _NO_OWN_KEYFRAMES}
    reordering = {} if video.delay else {"bf": 0}
    if rung.codec == "h264":
        return {
            **capped,
            **reordering,
            "c:v": "libx264",
            "preset": spec.preset,
            "crf": spec.crf,
            "threads": 1,
            "level": rung.level,
            "forced-idr": 1,
            # stitchable keeps the headers from depending on the content.
            "x264-params": "stitchable=1:scenecut=0",
        }
    if rung.codec == "hevc":
        return {
            **capped,
            **reordering,
            "c:v": "libx265",
            "tag:v": "hvc1",  # the only form that Apple's players take
            "preset": spec.preset,
            "crf": spec.crf + 2,  # about the same quality as H.264 at the profile's CRF
            "forced-idr": 1,
            "x265-params": "open-gop=0:scenecut=0:info=0:pools=1:frame-threads=1:log-level=error",
        }
    return {
        **capped,
        "c:v": "libsvtav1",
        "preset": _AV1_PRESETS.get(spec.preset, 5),
        "crf": round(spec.crf + 10),
        "svtav1-params": "lp=1:scd=0",
    }
