"""What is made from finished segments: poster, animated preview, download and MPEG-TS copies."""

import csv
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from fractions import Fraction
from functools import partial
from itertools import pairwise

import ffmpeg
import langcodes

from rushes.media import filters, tonemap
from rushes.media.cmaf import INIT
from rushes.media.filters import Node
from rushes.media.inputs import CLEAN, decimal, open_rendition
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.media.texts import TS_START
from rushes.media.tiling import STUB
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan, Rung, VideoPlan
from rushes.model.revision import Product, Segment, Thumbnail, Track
from rushes.tasks import together

Files = Callable[[Sequence[str]], Readable]  # named files of the revision, read as one
_Read = Callable[[Track, slice], Awaitable[Node]]  # some of a track's segments, as an input
_PREVIEW_SECONDS, _PREVIEW_FPS, _PREVIEW_SIDE = 3, 10, 320
_ONE_THREAD = ("-filter_complex_threads", "1")


async def _open(stack: AsyncExitStack, runner: Runner, files: Files, track: Track, part: slice) -> Node:
    names = [f"{track.name}/{INIT}", *(segment.name for segment in track.segments[part])]
    return open_rendition(await stack.enter_async_context(runner.serve(files(names))))


def poster_frame(thumbnails: Sequence[Thumbnail], boundaries: Sequence[int]) -> int:
    """Of the frames with a good share of the best contrast, one near a third of the way in.

    A keyframe is preferred: it is the best picture of its segment, and needs no others decoded.
    """
    best = max(thumbnail.contrast for thumbnail in thumbnails)
    lively = [thumbnail.frame for thumbnail in thumbnails if thumbnail.contrast >= best * 0.7]

    def cost(frame: int) -> float:
        return abs(frame - boundaries[-1] / 3) + 4 * (frame - boundaries[bisect_right(boundaries, frame) - 1])

    return min(lively, key=cost)


async def finish(runner: Runner, plan: Plan, made: Product, files: Files) -> Product:
    """The poster, the animation and the download."""
    assert plan.video
    async with AsyncExitStack() as stack:
        read = partial(_open, stack, runner, files)
        poster, animation = await _pictures(runner, plan.video, made, read)
        rest = ffmpeg.merge_outputs(await _download(plan, made, read), poster)
        # One ffmpeg would make the pictures one after the other, and a third costs more to start than a poster does.
        await together(
            runner.run([*_ONE_THREAD, *animation.get_args()]),
            runner.run(["-copyts", *_ONE_THREAD, *rest.get_args()], frames=plan.video.boundaries[-1]),
        )
    return Product(entries={"poster": "poster.jpg", "animation": "preview.webp", "download": "download.mp4"})


async def _download(plan: Plan, made: Product, read: _Read) -> Node:
    """The best rung that plays everywhere, with every sound track, and the index in front."""
    assert plan.video
    rung = next((rung for rung in plan.video.rungs if rung.codec == "h264"), plan.video.rungs[0])
    tracks = [track for track in made.tracks if track.name == rung.name]
    tracks += [track for track in made.tracks if track.kind == "audio"]
    languages = {
        f"metadata:s:a:{number}": f"language={langcodes.get(sound.language).to_alpha3()}"
        for number, sound in enumerate(plan.sounds)
    }
    streams = [await read(track, slice(None)) for track in tracks]
    return ffmpeg.output(*streams, "out/download.mp4", c="copy", movflags="+faststart", **languages, **CLEAN)


async def _pictures(runner: Runner, video: VideoPlan, made: Product, read: _Read) -> list[Node]:
    tracks = {track.name: track for track in made.tracks}
    frame = poster_frame(made.thumbnails, video.boundaries)
    length = round(_PREVIEW_SECONDS * video.rate)
    start = max(0, min(frame, video.boundaries[-1] - length))

    async def frames(rung: Rung, first: int, end: int) -> Node:
        covered = [n for n, edge in enumerate(video.boundaries[1:]) if edge > first and video.boundaries[n] < end]
        stream = await read(tracks[rung.name], slice(covered[0], covered[-1] + 1))
        skipped = video.boundaries[covered[0]]
        pictures = stream.video.filter("trim", start_frame=first - skipped, end_frame=end - skipped)
        pictures = pictures.filter("setpts", "PTS-STARTPTS")
        if rung.hdr:
            await tonemap.write_table(runner.folder, video.picture)
            return filters.tone_mapped(pictures).filter("format", "yuv420p").filter("sidedata", mode="delete")
        return pictures

    poster = filters.for_poster(await frames(video.rungs[0], frame, frame + 1))
    moving = await frames(video.rungs[-1], start, start + length)
    moving = moving.filter("fps", str(min(video.rate, _PREVIEW_FPS)), eof_action="pass")
    moving = filters.for_webp(moving.filter("scale", *filters.fitted(video.rungs[-1], _PREVIEW_SIDE)))
    return [
        poster.output("out/poster.jpg", vframes=1, update=1, flags="+bitexact", **{"q:v": 3}, **CLEAN),
        moving.output("out/preview.webp", vcodec="libwebp", loop=0, quality=60, compression_level=0, **CLEAN),
    ]


async def make_ts(runner: Runner, plan: Plan, index: int, made: Product, files: Files) -> Product:
    """A rung with the default sound in it, as old players need it, or one of the other sound tracks alone."""
    assert plan.video and plan.profile.video
    pictures = [track for track in made.tracks if track.kind == "video"]
    sounds = [track for track in made.tracks if track.kind == "audio"]
    track = [*pictures, *sounds[1:]][index]
    tracks = [track, *sounds[:1]] if track.kind == "video" else [track]
    (runner.out / track.name).mkdir()
    # The muxer cuts at the first keyframe after each multiple of this. In sound, every frame is one.
    every = Fraction(1, 1000) if track.kind == "video" else plan.profile.video.segment_seconds
    async with AsyncExitStack() as stack:
        streams = [await _open(stack, runner, files, each, slice(None)) for each in tracks]
        output = ffmpeg.output(
            *streams,
            f"out/{track.name}/%d.ts",
            c="copy",
            format="segment",
            segment_start_number=1,
            segment_list="segments.csv",
            individual_header_trailer=0,  # one muxer, so the continuity counters run on
            segment_format_options="mpegts_copyts=1",
            output_ts_offset=TS_START,
            avoid_negative_ts="disabled",
            segment_time=decimal(every),
            **CLEAN,
        )
        await runner.run(["-copyts", *output.get_args()], seconds=float(plan.timeline.duration))
    with (runner.folder / "segments.csv").open() as listing:
        ends = {f"{track.name}/{name}": Fraction(end) for name, _, end in csv.reader(listing)}
    lengths = [segment.ticks for segment in track.segments] if track.kind == "video" else _lengths(runner, ends, track)
    if len(ends) != len(lengths):
        raise RushesError(Code.BAD_OUTPUT, f"{track.name} has {len(ends)} MPEG-TS segments, not {len(lengths)}.")
    segments = tuple(
        Segment(name=name, ticks=ticks, size=(runner.out / name).stat().st_size)
        for name, ticks in zip(ends, lengths, strict=True)
    )
    return Product(ts_tracks=(track.replace(codecs=",".join(each.codecs for each in tracks), segments=segments),))


def _lengths(runner: Runner, ends: dict[str, Fraction], track: Track) -> list[int]:
    """Sound alone is cut where the muxer likes. A stub at the end joins the segment before it, and leaves `ends`."""
    names = list(ends)
    if len(names) > 1 and ends[names[-1]] - ends[names[-2]] < STUB:
        with (runner.out / names[-2]).open("ab") as segment:
            segment.write((runner.out / names[-1]).read_bytes())
        (runner.out / names[-1]).unlink()
        ends[names[-2]] = ends.pop(names[-1])
    return [round((b - a) * track.timescale) for a, b in pairwise([Fraction(0), *ends.values()])]
