"""Reading HLS playlists, as RFC 8216 has them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urljoin

import m3u8

from rushes.model.errors import Code, RushesError

_LIVE_EDGE = 3  # segments from the end, where players begin
_SOUND_CODECS = ("mp4a", "ac-3", "ec-3", "opus", "flac")


class Key(NamedTuple):
    url: str
    iv: bytes


class Resource(NamedTuple):
    url: str
    span: tuple[int, int] | None = None  # its offset and length
    key: Key | None = None


@dataclass(frozen=True)
class Segment:
    number: int
    epoch: int  # counts discontinuities
    start: float  # seconds from the playlist's beginning
    end: float
    media: Resource | None  # None for a gap
    init: Resource | None
    discontinuous: bool


@dataclass(frozen=True)
class Master:
    """The best variant, and its sound if that comes apart."""

    variant: str
    sound: str | None


@dataclass(frozen=True)
class Playlist:
    segments: list[Segment]
    target_seconds: float
    ended: bool

    def since(self, number: int | None) -> list[Segment]:
        """What is to be recorded, if segment `number` is the next."""
        if number is None:
            return self.segments if self.ended else self.segments[-_LIVE_EDGE:]
        # A cache may serve a copy that is a little behind. Further back, the stream has started over.
        if self.segments and self.segments[-1].number + 1 + _LIVE_EDGE < number:
            return self.segments
        return [segment for segment in self.segments if segment.number >= number]

    def around(self, segment: Segment, of: Playlist) -> list[Segment]:
        """Those that may overlap a segment of another rendition. Live playlists end at about the same time."""
        apart = self.segments[-1].end - of.segments[-1].end if self.segments and not of.ended else 0
        margin = max(self.target_seconds, of.target_seconds) * 1.5
        start, end = segment.start + apart - margin, segment.end + apart + margin
        return [each for each in self.segments if each.epoch == segment.epoch and each.end > start and each.start < end]


def read_playlist(data: bytes, url: str) -> Master | Playlist:
    text = data.decode("utf-8-sig", errors="replace")
    if not text.lstrip().startswith("#EXTM3U"):
        raise RushesError(Code.SOURCE_REFUSED, "The URL does not lead to an HLS playlist.")
    try:
        found = m3u8.parse(text)
        return _master(found, url) if found["playlists"] else _playlist(found, url)
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:  # their text can quote a URL
        raise RushesError(Code.SOURCE_REFUSED, "The HLS playlist is malformed.") from None


def _master(found: dict[str, Any], url: str) -> Master:
    best = max(found["playlists"], key=lambda each: each["stream_info"].get("bandwidth", 0))
    codecs = best["stream_info"].get("codecs", "").lower().split(",")
    is_radio = all(codec.strip().startswith(_SOUND_CODECS) for codec in codecs)
    group = None if is_radio else best["stream_info"].get("audio")
    sounds = [each for each in found["media"] if each["type"] == "AUDIO" and each["group_id"] == group]
    sound = max(sounds, key=lambda each: each.get("default") == "YES").get("uri") if sounds else None
    return Master(urljoin(url, best["uri"]), urljoin(url, sound) if sound and sound != best["uri"] else None)


def _playlist(found: dict[str, Any], url: str) -> Playlist:
    segments, epoch, time, offset = [], found.get("discontinuity_sequence", 0), 0.0, 0
    # The parser also lists a segment of which there are only parts so far.
    for number, each in enumerate((each for each in found["segments"] if "uri" in each), found["media_sequence"]):
        if not (0 <= number < 2**64 and math.isfinite(each["duration"])):
            raise ValueError
        key, span = _key(each.get("key"), number, url), _span(each.get("byterange"), offset)
        init = each.get("init_section")
        init = init and Resource(urljoin(url, init["uri"]), _span(init.get("byterange"), 0), key)
        media = None if each["gap_tag"] else Resource(urljoin(url, each["uri"]), span, key)
        epoch += each["discontinuity"]
        segments.append(Segment(number, epoch, time, time + each["duration"], media, init, each["discontinuity"]))
        time, offset = segments[-1].end, sum(span or ())
    return Playlist(segments, min(60, max(1, found.get("targetduration", 0))), found["is_endlist"])


def _span(text: str | None, following: int) -> tuple[int, int] | None:
    if not text:
        return None
    length, _, offset = text.partition("@")
    return int(offset or following), int(length)


def _key(found: dict[str, str] | None, number: int, url: str) -> Key | None:
    if not found or found["method"] == "NONE":
        return None
    if found["method"] != "AES-128" or found.get("keyformat", "identity") != "identity":
        raise RushesError(Code.ENCRYPTED, "The stream is encrypted in another way than plain AES-128.")
    return Key(urljoin(url, found["uri"]), (int(found["iv"], 16) if "iv" in found else number).to_bytes(16))
