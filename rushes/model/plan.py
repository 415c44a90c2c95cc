"""A plan fixes everything about an encode, so that any worker makes the same frames from it.

Times are seconds as fractions. Frame numbers count output frames.
"""

from fractions import Fraction
from typing import Literal

from rushes.model.asset import Facts
from rushes.model.base import Model
from rushes.model.job import Caption
from rushes.model.profile import Codec, Profile


class Span(Model):
    """A stretch of the source whose timestamps run on without a jump."""

    start: Fraction
    shift: Fraction  # added to its timestamps, it closes the jump before it


class Timeline(Model):
    """The map from source time to output time: shift each span, then count from the origin."""

    spans: tuple[Span, ...]
    origin: Fraction
    duration: Fraction

    def to_output(self, time: Fraction) -> Fraction:
        span = next((span for span in reversed(self.spans) if span.start <= time), self.spans[0])
        return time + span.shift - self.origin


class Feed(Model):
    """One stream of the source, and how its packets get onto the timeline."""

    selector: str  # an ffmpeg stream specifier
    late: bool = False  # it may begin beyond where ffmpeg usually looks
    # The stream's clock can restart. Epoch n begins at a byte position, and lasts less than `period` ticks from its
    # base. Laid end to end, the epochs give a clock that only rises: (time - base) mod period + n * period.
    epochs: tuple[tuple[int, int], ...] = ()  # position and base; none where the timestamps can stay as they are
    period: int = 0
    shifts: tuple[tuple[int, int], ...] = ()  # from this time of the rising clock on, add so many ticks


class Seek(Model):
    """Where to start reading: a time on the source's own clock, a byte position, or else the beginning."""

    time: Fraction | None = None
    position: int | None = None


class Chunk(Model):
    first: int  # segments, the last one excluded
    last: int
    only: tuple[str, ...] = ()  # its rungs, if not all
    threads: int = 1  # for x264 on its largest rung
    stillness: int = 0  # from 1, if little moves in it, to 3
    look_at: int | None = None  # the frame that begins a typical second, where only its pixels can tell
    seeks: tuple[Seek, ...]  # the cheapest first; the others serve when a keyframe is not what it claims


class Rung(Model):
    name: str
    width: int
    height: int
    codec: Codec
    crf: float | None = None
    max_kbps: int
    level: str
    reduced: bool = False  # it is smaller than the source
    hdr: bool = False  # it keeps the source's HDR
    copied: bool = False  # it is the source's own picture
    priority: int | None = None  # if not the asset's
    build: str = ""  # of the workers that may encode it


class Picture(Model):
    """What the source's frames look like."""

    width: int  # as stored
    height: int
    pixel_aspect: Fraction
    turns: tuple[str, ...]  # the flips or the transposition that set it upright
    interlaced: bool
    matrix: str
    primaries: str
    transfer: str
    mastering_display: tuple[Fraction, ...] = ()  # green, blue, red and white as x and y, then most and least cd/m²
    light_levels: tuple[int, ...] = ()  # MaxCLL and MaxFALL

    @property
    def sideways(self) -> bool:
        return any("clock" in turn for turn in self.turns)

    @property
    def hdr(self) -> bool:
        return self.transfer in ("smpte2084", "arib-std-b67")

    @property
    def shown(self) -> tuple[int, int]:
        width = round(self.width * self.pixel_aspect)
        return (self.height, width) if self.sideways else (width, self.height)


class VideoPlan(Model):
    feed: Feed
    picture: Picture
    rate: Fraction
    lag: Fraction  # by how much the decoder's timestamps run late
    first_frame: int  # the source's first and last pictures, which are held outside of these
    last_frame: int
    boundaries: tuple[int, ...]  # the first frame of each segment, then the frame count
    chunks: tuple[Chunk, ...]
    rungs: tuple[Rung, ...]  # the largest first
    device: Literal["cpu", "nvdec", "nvenc"] = "cpu"
    first_ladder: tuple[Rung, ...] = ()  # if rungs were added to it later

    @property
    def storyboard_ladder(self) -> tuple[Rung, ...]:
        """Thumbnails have the shape of its top rung, and are made with its lowest."""
        return self.first_ladder or self.rungs

    def has_thumbnails(self, chunk: Chunk) -> bool:
        return not chunk.only or self.storyboard_ladder[-1].name in chunk.only

    def rungs_of(self, chunk: Chunk) -> list[Rung]:
        return [rung for rung in self.rungs if rung.name in chunk.only or not chunk.only]

    @staticmethod
    def delay_at(rate: Fraction) -> int:
        """Frames by which decoding runs ahead of showing. Slow material does without B-frames."""
        return 2 if rate >= 10 else 0

    @property
    def delay(self) -> int:
        return self.delay_at(self.rate)


class SoundPlan(Model):
    feed: Feed
    language: str
    label: str
    channels: int
    sample_rate: int
    bits: int
    loose_clock: bool  # its timestamps jitter, as a browser's recordings do
    seconds: Fraction
    exact: bool = False  # a piece can seek to its first sample
    copied: int | None = None  # if its packets are copied, the samples by which they start before the output


class TextPlan(Model):
    """A subtitle track: a stream of the source, or a file that came with it."""

    selector: str | None = None
    verbatim: bool = False  # the stream is SRT already
    caption: Caption | None = None
    language: str
    label: str
    forced: bool = False


class Plan(Model):
    basis: str  # names the source's bytes: their hash, or a token if work began before they were all there
    source_sha256: str = ""
    whole: bool  # or else it covers only the source's beginning
    profile: Profile
    container: str
    header_bytes: int  # what a reader that starts at a byte position needs first
    timeline: Timeline
    video: VideoPlan | None
    sounds: tuple[SoundPlan, ...]  # the default track first
    pieces: tuple[int, ...] = ()  # the segments at which every sound track is cut, from 0 to their count
    texts: tuple[TextPlan, ...] = ()
    cover: str | None = None  # a stream specifier
    tags: dict[str, str] = {}
    facts: Facts
    notes: tuple[str, ...] = ()
    build: str = ""  # of the workers that may encode the sound
    recipes: dict[str, tuple[str, ...]] = {}  # by kind of task, then by index
