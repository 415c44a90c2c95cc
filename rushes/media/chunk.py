"""Encoding one chunk: one decode, every rung, final segments. It proves itself before it counts."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from fractions import Fraction
from itertools import pairwise

import ffmpeg
import structlog

from rushes.media import cmaf, filters, storyboard, tonemap
from rushes.media.encoders import encoder_options
from rushes.media.inputs import CLEAN, decimal, feed_options, guards, total
from rushes.media.reader import Excerpt, Readable
from rushes.media.runner import Refused, Runner
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Chunk, Plan, Rung, Seek, VideoPlan
from rushes.model.revision import Product, Track

log = structlog.get_logger()


class _FramesMissing(Exception):
    pass


async def encode_chunk(
    runner: Runner, plan: Plan, index: int, source: Readable, watermark: Readable | None = None
) -> Product:
    assert plan.video
    video, chunk = plan.video, plan.video.chunks[index]
    first, end = video.boundaries[chunk.first], video.boundaries[chunk.last]
    if tonemap.is_needed(video.picture):
        table = await asyncio.to_thread(tonemap.table, video.picture.primaries, video.picture.transfer)
        (runner.folder / tonemap.TABLE).write_text(table)
    tail: list[str] = []
    for seek in chunk.seeks:
        async with AsyncExitStack() as stack:
            view = source
            if seek.position:
                view = Excerpt(source, [(0, plan.header_bytes), (seek.position, source.size)])
            url = await stack.enter_async_context(runner.serve(view))
            image = await stack.enter_async_context(runner.serve(watermark)) if watermark else None
            shutil.rmtree(runner.out)
            (runner.out / "storyboard").mkdir(parents=True)
            try:
                tail = await runner.run(command(plan, chunk, seek, url, image), frames=end - first)
            except Refused:
                # From a bad starting point nothing may decode at all, which ffmpeg takes for a failure.
                if seek is chunk.seeks[-1]:
                    raise
                continue
        try:
            tracks = [await asyncio.to_thread(_prove, runner, video, chunk, rung) for rung in video.rungs]
        except _FramesMissing:
            log.warning("frames missing from this starting point", seek=seek.model_dump(mode="json"))
            continue
        return Product(tracks=tuple(tracks), thumbnails=storyboard.read_thumbnails(runner, video, first, end))
    span = f"{float(first / video.rate):.1f} s and {float(end / video.rate):.1f} s"
    raise RushesError(Code.UNDECODABLE, f"Some of the picture between {span} cannot be decoded.", tail)


def command(plan: Plan, chunk: Chunk, seek: Seek, url: str, image: str | None) -> list[str]:
    assert plan.video and plan.profile.video
    video = plan.video
    first, end = video.boundaries[chunk.first], video.boundaries[chunk.last]
    skipped = seek.position - plan.header_bytes if seek.position else 0
    options = {
        **feed_options(video.feed, plan.container, skipped),
        "threads": 1,
        "reinit_filter": 0,  # or a change of size would restart the frame count
        "noautorotate": None,
        "display_rotation": 0,  # the filters turn the picture, so no matrix may be passed on
    }
    if seek.time is not None:
        options |= {"seek_timestamp": 1, "noaccurate_seek": None, "ss": decimal(seek.time)}
    frames = filters.on_grid(ffmpeg.input(url, **options)[video.feed.selector], plan, video, first, end)
    frames = filters.conformed(frames, video.picture, video.rungs[0])
    if image and plan.profile.watermark:
        mark = ffmpeg.input(image, **guards("png_pipe,jpeg_pipe"))
        frames = filters.watermarked(frames, mark, plan.profile.watermark, video.rungs[0])
    outputs = []
    for rung in video.rungs:
        # Each rung is scaled from the one above it, which is cheaper than from the top.
        if rung is not video.rungs[0]:
            frames = frames.filter("scale", rung.width, rung.height).filter("setsar", 1)
        copies = frames.split()
        encoding = encoder_options(rung, video, plan.profile.video)
        outputs.append(copies[0].output(f"{rung.name}.mp4", **encoding, **_packaging(video, chunk)))
        frames = copies[1]
    outputs += storyboard.outputs(frames, video, first, end)
    return ["-copyts", "-filter_complex_threads", "1", *ffmpeg.merge_outputs(*outputs).get_args()]


def _packaging(video: VideoPlan, chunk: Chunk) -> dict[str, object]:
    starts = video.boundaries[chunk.first : chunk.last]
    rate = video.rate
    return {
        **CLEAN,
        "format": "mp4",
        "fps_mode": "passthrough",
        "force_key_frames": "expr:" + total([f"eq(n,{start - starts[0]})" for start in starts]),
        # Left to itself, the encoder delays a chunk of one or two frames less, and the init segment differs.
        "bsf:v": f"setts=pts=PTS:dts=STARTPTS+(N-{video.delay})*{rate.denominator}/{rate.numerator}/TB"
        f":duration={rate.denominator}/{rate.numerator}/TB",
        "avoid_negative_ts": "disabled",
        # frag_discont keeps the timestamps absolute, so that the segments need no joining.
        "movflags": "+frag_keyframe+frag_discont+delay_moov+default_base_moof+skip_trailer",
        "fragment_index": chunk.first + 1,
        "use_editlist": 1,
        "write_btrt": 0,  # it would hold this chunk's own bitrate
    }


def _prove(runner: Runner, video: VideoPlan, chunk: Chunk, rung: Rung) -> Track:
    path = runner.folder / f"{rung.name}.mp4"
    track, fragments = cmaf.split(path, runner.out / rung.name, "video", chunk.first + 1)
    edges = video.boundaries[chunk.first : chunk.last + 1]
    if sum(fragment.samples for fragment in fragments) < edges[-1] - edges[0]:
        raise _FramesMissing
    tick = Fraction(track.timescale) / video.rate
    if fragments != [cmaf.Fragment(b - a, int(a * tick), int((b - 1) * tick), True) for a, b in pairwise(edges)]:
        raise RushesError(Code.BAD_OUTPUT, f"The {rung.name} segments from frame {edges[0]} are off the grid.")
    return track
