"""What a file's headers say, and what its frames look like when decoded."""

import json
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from rushes.media.inputs import SEEK_BY_BYTES, as_flags, guards
from rushes.media.runner import Exit, Runner
from rushes.model import limits
from rushes.model.base import Model


class Tagged(Model):
    tags: dict[str, str] = {}

    def tag(self, name: str) -> str:
        return next((value for key, value in self.tags.items() if key.lower() == name), "")


class Looks(Model):
    """The fields that a video stream and a decoded frame share."""

    width: int = 0
    height: int = 0
    sample_aspect_ratio: str = "0:1"
    pix_fmt: str = ""
    color_range: str = "unknown"
    color_space: str = "unknown"
    color_primaries: str = "unknown"
    color_transfer: str = "unknown"
    side_data_list: tuple[dict[str, Any], ...] = ()

    def side_data(self, field: str) -> dict[str, Any]:
        """The piece of side data that has this field."""
        return next((data for data in self.side_data_list if field in data), {})

    def has_side_data(self, word: str) -> bool:
        return any(word in data.get("side_data_type", "") for data in self.side_data_list)


class Stream(Tagged, Looks):
    index: int
    id: str = ""
    codec_type: str = ""
    codec_name: str = ""
    codec_tag_string: str = ""
    time_base: Fraction = Fraction(1)
    profile: str = ""
    level: int = 0
    nal_length_size: int = 0
    bit_rate: int = 0
    sample_fmt: str = ""
    channel_layout: str = ""
    channels: int = 0
    sample_rate: int = 0
    bits_per_sample: int = 0
    bits_per_raw_sample: int = 0
    disposition: dict[str, int] = {}


class Frame(Looks):
    stream_index: int = 0
    best_effort_timestamp: int | None = None
    interlaced_frame: bool = False


class Format(Tagged):
    format_name: str
    duration: float | None = None


class Probe(Model):
    format: Format
    streams: tuple[Stream, ...] = ()
    log: tuple[str, ...] = ()
    late: bool = False  # it had to look far for some stream

    @property
    def container(self) -> str:
        return self.format.format_name.partition(",")[0]

    def of_type(self, kind: str) -> list[Stream]:
        """The streams of a kind, those marked as default first."""
        streams = (stream for stream in self.streams if stream.codec_type == kind)
        return sorted(streams, key=lambda stream: not stream.disposition.get("default"))

    def selector(self, stream: Stream) -> str:
        # Read from its middle, such a file can number its streams in another order.
        return f"i:{int(stream.id, 16)}" if self.container in SEEK_BY_BYTES else str(stream.index)


async def probe(runner: Runner, url: str, late: bool = False) -> Probe | Exit:
    """The headers, or how ffprobe refused the file."""
    document, result = await _ask(runner, url, ["-show_format", "-show_streams"], late)
    return result if result.status else Probe.model_validate({**document, "log": result.log, "late": late})


async def decode_frames(runner: Runner, url: str, selector: str, intervals: Sequence[str]) -> list[Frame]:
    arguments = ["-max_pixels", str(limits.PIXELS), "-select_streams", selector, "-show_frames"]
    document, _ = await _ask(runner, url, [*arguments, "-read_intervals", ",".join(intervals)])
    return [Frame.model_validate(frame) for frame in document.get("frames", ())]


async def _ask(runner: Runner, url: str, arguments: list[str], late: bool = False) -> tuple[dict[str, Any], Exit]:
    lines: list[bytes] = []
    options = {**guards(late=late), "skip_loop_filter": "all", "of": "json"}  # nobody looks at the pixels
    result = await runner.probe([*as_flags(options), *arguments, url], lines.extend)
    return {} if result.status else json.loads(b"\n".join(lines).decode(errors="replace")), result
