"""What is made from finished segments: poster, animated preview, download and MPEG-TS copies."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from fractions import Fraction

import ffmpeg
import langcodes

from rushes.media import filters
from rushes.media.cmaf import INIT
from rushes.media.filters import Node
from rushes.media.inputs import CLEAN, decimal, guards
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.media.sound import absorb
from rushes.media.texts import TS_START
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan
from rushes.model.revision import Product, Thumbnail, Track

Files = Callable[[Sequence[str]], Readable]  # named files of the revision, read as one
_PREVIEW_SECONDS, _PREVIEW_FPS, _PREVIEW_SIDE = 3, 10, 320


async def _open(stack: AsyncExitStack, runner: Runner, files: Files, track: Track, part: slice) -> Node:
    names = [f"{track.name}/{INIT}", *(segment.name for segment in track.segments[part])]
    url = await stack.enter_async_context(runner.serve(files(names)))
    # If it can seek, ffmpeg first visits every fragment.
    return ffmpeg.input(url, **guards("mov"), seekable=0)


def poster_frame(thumbnails: Sequence[Thumbnail]) -> int:
    """Of the frames with a good share of the best contrast, the one nearest to a third of the way in."""
    best = max(thumbnail.contrast for thumbnail in thumbnails)
    lively = [thumbnail.frame for thumbnail in thumbnails if thumbnail.contrast >= best * 0.7]
    return min(lively, key=lambda frame: abs(frame - thumbnails[-1].frame / 3))


async def make_pictures(runner: Runner, plan: Plan, made: Product, files: Files) -> Product:
    assert plan.video
    video, tracks = plan.video, {track.name: track for track in made.tracks}
    frame = poster_frame(made.thumbnails)
    length = round(_PREVIEW_SECONDS * video.rate)
    start = max(0, min(frame, video.boundaries[-1] - length))

    async def frames(rung: str, first: int, end: int) -> Node:
        covered = [n for n, edge in enumerate(video.boundaries[1:]) if edge > first and video.boundaries[n] < end]
        stream = await _open(stack, runner, files, tracks[rung], slice(covered[0], covered[-1] + 1))
        skipped = video.boundaries[covered[0]]
        return stream.video.filter("trim", start_frame=first - skipped, end_frame=end - skipped)

    async with AsyncExitStack() as stack:
        poster = filters.for_jpeg(await frames(video.rungs[0].name, frame, frame + 1))
        moving = (await frames(video.rungs[-1].name, start, start + length)).filter("setpts", "PTS-STARTPTS")
        moving = moving.filter("fps", str(min(video.rate, _PREVIEW_FPS)), eof_action="pass")
        moving = filters.for_webp(moving.filter("scale", *filters.fitted(video.rungs[-1], _PREVIEW_SIDE)))
        outputs = ffmpeg.merge_outputs(
            poster.output("out/poster.jpg", vframes=1, update=1, flags="+bitexact", **{"q:v": 3}, **CLEAN),
            moving.output("out/preview.webp", vcodec="libwebp", loop=0, quality=60, compression_level=1, **CLEAN),
        )
        await runner.run(outputs.get_args())
    return Product(entries={"poster": "poster.jpg", "animation": "preview.webp"})


async def make_download(runner: Runner, plan: Plan, made: Product, files: Files) -> Product:
    """The best rung that plays everywhere, with every sound track, and the index in front."""
    assert plan.video
    rung = next((rung for rung in plan.video.rungs if rung.codec == "h264"), plan.video.rungs[0])
    tracks = [track for track in made.tracks if track.name == rung.name]
    tracks += [track for track in made.tracks if track.kind == "audio"]
    languages = {
        f"metadata:s:a:{number}": f"language={langcodes.get(sound.language).to_alpha3()}"
        for number, sound in enumerate(plan.sounds)
    }
    async with AsyncExitStack() as stack:
        streams = [await _open(stack, runner, files, track, slice(None)) for track in tracks]
        output = ffmpeg.output(*streams, "out/download.mp4", c="copy", movflags="+faststart", **languages, **CLEAN)
        await runner.run(["-copyts", *output.get_args()], frames=plan.video.boundaries[-1])
    return Product(entries={"download": "download.mp4"})


async def make_ts(runner: Runner, plan: Plan, index: int, made: Product, files: Files) -> Product:
    """A rung with the default sound in it, as old players need it, or one of the other sound tracks alone."""
    assert plan.video
    pictures = [track for track in made.tracks if track.kind == "video"]
    sounds = [track for track in made.tracks if track.kind == "audio"]
    track = [*pictures, *sounds[1:]][index]
    tracks = [track, *sounds[:1]] if track.kind == "video" else [track]
    (runner.out / track.name).mkdir()
    # The muxer cuts at the first keyframe after each multiple of this. In sound, every frame is one.
    every = Fraction(1, 1000) if track.kind == "video" else track.seconds(track.segments[0])
    async with AsyncExitStack() as stack:
        streams = [await _open(stack, runner, files, each, slice(None)) for each in tracks]
        output = ffmpeg.output(
            *streams,
            f"out/{track.name}/%d.ts",
            c="copy",
            format="segment",
            segment_start_number=1,
            segment_list="segments.txt",
            individual_header_trailer=0,  # one muxer, so the continuity counters run on
            segment_format_options="mpegts_copyts=1",
            output_ts_offset=TS_START,
            avoid_negative_ts="disabled",
            segment_time=decimal(every),
            # The times count from the first packet. Half a frame of sound covers their rounding.
            segment_time_delta=0.01,
            **CLEAN,
        )
        await runner.run(["-copyts", *output.get_args()], seconds=float(plan.timeline.duration))
    names = [f"{track.name}/{name}" for name in (runner.folder / "segments.txt").read_text().split()]
    if track.kind == "audio" and len(names) == len(track.segments) + 1:
        absorb(runner.out / names[-2], runner.out / names.pop())
    if len(names) != len(track.segments):
        message = f"{track.name} has {len(names)} MPEG-TS segments, not {len(track.segments)}."
        raise RushesError(Code.BAD_OUTPUT, message)
    segments = tuple(
        segment.replace(name=name, size=(runner.out / name).stat().st_size)
        for segment, name in zip(track.segments, names, strict=True)
    )
    codecs = ",".join(each.codecs for each in tracks)
    return Product(ts_tracks=(track.replace(codecs=codecs, segments=segments),))
