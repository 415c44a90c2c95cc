"""The ffmpeg command for one chunk: one decode, and every rung as final segments."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import ffmpeg

from rushes.media import filters, gpu, storyboard
from rushes.media.encoders import encoder_options
from rushes.media.filters import Node
from rushes.media.inputs import CLEAN, decimal, feed_options, guards, total
from rushes.media.runner import TALLIED
from rushes.model.plan import Chunk, Plan, Rung, Seek, VideoPlan

Overrides = Mapping[Rung, dict[str, Any]]  # of the encoders' options


def command(plan: Plan, seek: Seek, url: str, image: str | None, chunk: Chunk, overrides: Overrides) -> list[str]:
    assert plan.video and plan.profile.video
    video, stream = plan.video, open_picture(plan, seek, url)
    first, end = video.boundaries[chunk.first], video.boundaries[chunk.last]
    starts = [f"eq(n,{start - first})" for start in video.boundaries[chunk.first : chunk.last]]
    outputs, on_card = [], video.device != "cpu"
    encoded = [rung for rung in video.rungs_of(chunk) if not rung.copied]
    ranges = {rung.hdr for rung in encoded} | ({False} if video.has_thumbnails(chunk) else set())
    for hdr, frames in pictures_of(plan, chunk, stream, image, ranges).items():
        for rung in (rung for rung in encoded if rung.hdr == hdr):
            # Each rung is scaled from the one above it, which is cheaper than from the top.
            frames = gpu.scaled(frames, rung) if on_card else filters.scaled(frames, rung)
            copies = frames.filter("setsar", 1).split()
            own, frames = gpu.downloaded(copies[0]) if video.device == "nvdec" else copies[0], copies[1]
            options = {**encoder_options(rung, video, plan.profile.video), **_packaging(video, first)}
            options |= overrides.get(rung, {})
            if rung is encoded[0] and "threads" in options:
                options["threads"] = chunk.threads
            if rung is encoded[0]:  # ffmpeg reports no progress until every output has begun, and a sprite comes last
                options |= TALLIED
            keys = f"expr:{total(starts)}"
            outputs.append(own.output(f"{rung.name}.mp4", fps_mode="passthrough", force_key_frames=keys, **options))
        if not hdr and video.has_thumbnails(chunk):
            outputs += storyboard.outputs(frames, video, first, end)
    if video.rungs_of(chunk)[0].copied:
        outputs.append(_copied(plan, video, stream, first, end))
    return ["-copyts", "-filter_complex_threads", "1", *ffmpeg.merge_outputs(*outputs).get_args()]


def open_picture(plan: Plan, seek: Seek, url: str) -> Node:
    assert plan.video
    skipped = seek.position - plan.header_bytes if seek.position else 0
    options = {
        **feed_options(plan.video.feed, plan.container, skipped),
        "threads": 1,
        "reinit_filter": 0,  # or a change of size would restart the frame count
        "noautorotate": None,
        **(gpu.INPUT if plan.video.device != "cpu" else {}),
    }
    if not plan.video.rungs[0].copied:
        options["display_rotation"] = 0  # the filters turn the picture, so no matrix may be passed on
    if seek.time is not None:
        options |= {"seek_timestamp": 1, "noaccurate_seek": None, "ss": decimal(seek.time)}
    return ffmpeg.input(url, **options)[plan.video.feed.selector]


def pictures_of(plan: Plan, chunk: Chunk, stream: Node, image: str | None, ranges: set[bool]) -> dict[bool, Node]:
    """The chunk's frames in SDR and in HDR, each at the size of its largest rung."""
    assert plan.video
    video = plan.video
    copies = filters.on_grid(stream, plan, video, video.boundaries[chunk.first], video.boundaries[chunk.last]).split()
    pictures = {}
    for hdr in sorted(ranges):
        # Thumbnails are SDR even where every rung is HDR.
        top = next((rung for rung in video.rungs_of(chunk) if rung.hdr == hdr), video.rungs[-1].replace(hdr=hdr))
        if video.device == "cpu":
            pictures[hdr] = filters.conformed(copies[hdr], video.picture, top)
        else:
            pictures[hdr] = gpu.scaled(gpu.as_planned(copies[hdr], video.picture), top)
        if image and plan.profile.watermark:
            mark = ffmpeg.input(image, **guards("png_pipe,jpeg_pipe"))
            pictures[hdr] = filters.watermarked(pictures[hdr], mark, plan.profile.watermark, top)
    return pictures


def _copied(plan: Plan, video: VideoPlan, stream: Node, first: int, end: int) -> Node:
    """The source's own GOPs, without the SEI messages in which a camera or an encoder names itself."""
    origin = plan.timeline.origin
    low, high = (decimal(origin + (frame - Fraction(1, 2)) / video.rate) for frame in (first, end))
    before = f"noise=amount=0:drop='not(between(pts*tb,{low},{high}))',filter_units=remove_types=6|12,"
    # Players differ in what they take an untagged picture for, and the other rungs are tagged.
    before += "h264_metadata=colour_primaries=1:transfer_characteristics=1:matrix_coefficients=1"
    before += ":video_full_range_flag=0:sample_aspect_ratio=1/1,"
    options = _packaging(video, first, before, f"-round({decimal(origin)}/TB)")
    return stream.output(f"{video.rungs[0].name}.mp4", c="copy", to=decimal(max(1, float(high) + 1)), **options)


def _packaging(video: VideoPlan, first: int, before: str = "", shift: str = "") -> dict[str, object]:
    frame = f"{video.rate.denominator}/{video.rate.numerator}/TB"
    return {
        **CLEAN,
        "format": "mp4",
        # Left to itself, the encoder delays a chunk of one or two frames less, and the init segment differs.
        "bsf:v": f"{before}setts=pts=PTS{shift}:dts=STARTPTS{shift}+(N-{video.delay})*{frame}:duration={frame}",
        "avoid_negative_ts": "disabled",
        # frag_discont keeps the timestamps absolute, so that the segments need no joining.
        "movflags": "+frag_keyframe+frag_discont+delay_moov+default_base_moof+skip_trailer",
        "fragment_index": first + 1,
        "use_editlist": 1,
        "write_btrt": 0,  # it would hold this chunk's own bitrate
    }
