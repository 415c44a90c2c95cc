"""Encoding one sound track of a video, whole: AAC made chunk by chunk would click at each seam."""

import asyncio
from pathlib import Path

import ffmpeg

from rushes.media import cmaf
from rushes.media.filters import Node
from rushes.media.inputs import CLEAN, decimal, feed_options
from rushes.media.mixing import at_loudness, out_channels, with_mixer
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.media.tiling import STUB
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan, SoundPlan
from rushes.model.revision import Product, Track

RATE = 48_000
_FRAME = 1024  # samples in an AAC frame, and in the encoder's lead-in


def sound_name(index: int) -> str:
    return f"audio{index + 1}"


async def encode_sound(runner: Runner, plan: Plan, index: int, source: Readable) -> Product:
    assert plan.video
    sound, video = plan.sounds[index], plan.video
    length = round(plan.timeline.duration * RATE)
    # The edit lists take the same time off picture and sound, so players that ignore them stay in sync too.
    lead = max(0, round(video.delay / video.rate * RATE) - _FRAME)

    def arguments(outputs: Node) -> list[str]:
        return ["-copyts", *with_mixer(outputs, sound, RATE, endless=True)]

    async with runner.serve(source) as url:
        stream = ffmpeg.input(url, **feed_options(sound.feed, plan.container))[sound.feed.selector]
        samples = _on_timeline(stream, plan, sound, length)
        samples = await at_loudness(runner, samples, plan.profile.audio.loudness, arguments)
        samples = samples.filter("adelay", f"{lead}S", all=1).filter("asetpts", f"N-{lead}")
        output = samples.output(
            "sound.mp4",
            **CLEAN,
            **{"c:a": "aac", "b:a": f"{plan.profile.audio.kbps * (out_channels(sound) + 2) // 4}k"},
            avoid_negative_ts="disabled",
            movflags="+delay_moov+default_base_moof+skip_trailer",
            frag_duration=int(video.boundaries[1] / video.rate * 10**6),
            use_editlist=1,
            write_btrt=0,
        )
        await runner.run(arguments(output), seconds=float(plan.timeline.duration))
    folder = runner.out / sound_name(index)
    track, _ = await asyncio.to_thread(cmaf.split, runner.folder / "sound.mp4", folder, "audio", 1)
    made = sum(segment.ticks for segment in track.segments) - track.skip
    if abs(made - length) > _FRAME:
        message = f"The sound came out {made / RATE:.3f} s long, not {length / RATE:.3f} s."
        raise RushesError(Code.BAD_OUTPUT, message)
    return Product(tracks=(_without_stub(track, runner.out),))


def _without_stub(track: Track, folder: Path) -> Track:
    """A last segment of a few frames joins the one before: hls.js would load it over and over."""
    *rest, last = track.segments
    if not rest or track.seconds(last) >= STUB:
        return track
    absorb(folder / rest[-1].name, folder / last.name)
    rest[-1] = rest[-1].replace(ticks=rest[-1].ticks + last.ticks, size=rest[-1].size + last.size)
    return track.replace(segments=tuple(rest))


def absorb(segment: Path, stub: Path) -> None:
    segment.write_bytes(segment.read_bytes() + stub.read_bytes())
    stub.unlink()


def _on_timeline(samples: Node, plan: Plan, sound: SoundPlan, length: int) -> Node:
    """Exactly `length` samples from the origin on, with real silence wherever the source has no sound."""
    samples = samples.filter("asetpts", f"PTS-({decimal(plan.timeline.origin)})/TB").filter("atrim", start=0)
    # A jittery clock is followed by stretching slightly, since filling each wobble with silence would click.
    follow = {"async": 200, "min_hard_comp": 0.1} if sound.loose_clock else {"async": 1, "min_hard_comp": 0.015}
    samples = samples.filter("aresample", RATE, first_pts=0, **follow)
    return samples.filter("atrim", end_sample=length)
