"""A title's picture and sound on the output's clock, for those who look at it rather than encode it.

A finished rendition is far cheaper to decode than the source, and is what viewers would get. So it is preferred.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from fractions import Fraction

import ffmpeg

from rushes.media import filters, tonemap
from rushes.media.chunk_command import open_picture
from rushes.media.filters import Node
from rushes.media.inputs import CLEAN, decimal, feed_options, guards, open_rendition
from rushes.media.ladder import build_ladder
from rushes.media.mixing import with_mixer
from rushes.media.music import within_trim
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.media.sound import RATE, on_timeline, sound_name
from rushes.model.plan import Plan, Rung, Seek
from rushes.model.profile import RungSpec

Finish = Callable[[Node], Node]  # from a stream to ffmpeg's outputs


@dataclass(frozen=True)
class Footage:
    runner: Runner
    plan: Plan
    source: Readable | None = None
    renditions: Mapping[str, Readable] = field(default_factory=dict)  # by track, each read as one MP4

    @property
    def seconds(self) -> float:
        return float(self.plan.timeline.duration)

    async def watch(self, size: int, finish: Finish) -> None:
        """Decode the picture once: upright, in SDR, and no larger than a rung of `size`."""
        assert self.plan.video
        video = self.plan.video
        wanted = build_ladder(video.picture.shown, video.rate, [RungSpec(size=size)])[0]
        rungs = [rung for rung in video.rungs if rung.name in self.renditions]
        enough = sorted((rung for rung in rungs if rung.width >= wanted.width), key=lambda rung: (rung.hdr, rung.width))
        rung = enough[0] if enough else None if self.source else rungs[0]
        await tonemap.write_table(self.runner.folder, video.picture)
        async with self._served(rung.name if rung else "") as url:
            if rung:
                frames = open_rendition(url).video.filter("scale", wanted.width, wanted.height)
                frames = filters.tone_mapped(frames).filter("format", "yuv420p") if rung.hdr else frames
            else:
                frames = source_frames(self.plan, url, wanted)
            arguments = ["-copyts", "-filter_complex_threads", "1", *finish(frames).get_args()]
            await self.runner.run(arguments, seconds=self.seconds)

    async def listen(self, finish: Finish) -> None:
        """Decode the default sound track once."""
        plan, sound = self.plan, self.plan.sounds[0]
        async with self._served(name := sound_name(0)) as url:
            if name in self.renditions:
                samples = open_rendition(url).audio.filter("atrim", start=0, end=decimal(self.seconds))
                arguments = ["-copyts", *finish(samples).get_args()]
            elif plan.video:
                samples = ffmpeg.input(url, **feed_options(sound.feed, plan.container))[sound.feed.selector]
                samples = on_timeline(samples, plan, sound, 0).filter("atrim", end_sample=round(self.seconds * RATE))
                arguments = ["-copyts", *with_mixer(finish(samples), sound, RATE, endless=True)]
            else:
                samples = ffmpeg.input(url, **guards(plan.container, sound.feed.late))[sound.feed.selector]
                arguments = with_mixer(finish(within_trim(samples, plan, RATE)), sound, RATE)
            await self.runner.run(arguments, seconds=self.seconds)

    async def write_frames(self, folder: str, every_seconds: float, size: int) -> None:
        """`N.jpg` is the frame that is on the screen at N times `every_seconds`."""
        rate = str(1 / Fraction(every_seconds).limit_denominator(1000))

        def finish(frames: Node) -> Node:
            frames = filters.for_jpeg(frames.filter("fps", rate, round="up", start_time=0))
            return frames.output(f"{folder}/%d.jpg", start_number=0, fps_mode="passthrough", **{"q:v": 2}, **CLEAN)

        await self.watch(size, finish)

    async def write_sound(self, name: str, rate: int) -> None:
        await self.listen(lambda samples: samples.output(name, ar=rate, ac=1, acodec="pcm_s16le", **CLEAN))

    def _served(self, track: str) -> AbstractAsyncContextManager[str]:
        readable = self.renditions.get(track) or self.source
        assert readable
        return self.runner.serve(readable)


def source_frames(plan: Plan, url: str, rung: Rung) -> Node:
    """All the frames that the rung would be encoded from, without a watermark. They need `-copyts`."""
    assert plan.video
    video = plan.video.replace(device="cpu", rungs=(rung,))  # so that nothing counts as copied
    frames = open_picture(plan.replace(video=video), Seek(), url)
    return filters.conformed(filters.on_grid(frames, plan, video, 0, video.boundaries[-1]), video.picture, rung)
