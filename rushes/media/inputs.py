"""How ffmpeg opens a source, and how the source's packets get onto the timeline."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import ffmpeg

from rushes.model import limits
from rushes.model.plan import Feed

# Only formats that hold their own media. Playlists and scripts (hls, dash, concat, imf) open other files.
FORMATS = (
    "mov,matroska,mpegts,mpeg,avi,flv,asf,mxf,ogg,gif,apng,dv,rm,nut,ivf,wtv,yuv4mpegpipe,"
    "wav,w64,aiff,caf,mp3,flac,aac,ac3,eac3,dts,amr,ape,wv,tta,au,dsf"
)
# These have no index, and a seek by time lands past the keyframe. They are entered at a byte position.
SEEK_BY_BYTES = ("mpegts", "mpeg")

_READ_ON = 4 * 2**20  # up to here, reading on is cheaper than a seek, which is a new request to the store

# Leave the metadata behind: it can name a place, a device or a person.
CLEAN = {"map_metadata": -1, "map_chapters": -1, "fflags": "+bitexact"}
# No trial decode of each stream. An MP4's index says enough, unless a stranger's picture is to be decoded:
# without the trial, the decoder may not know how far frames are reordered.
UNTRIED = {"nofind_stream_info": None}


def guards(formats: str = FORMATS, late: bool = False) -> dict[str, Any]:
    """With `late`, ffmpeg looks further than its usual seconds for a stream to begin."""
    return {
        **({"analyzeduration": 600 * 10**6, "probesize": 256 * 2**20} if late else {}),
        "format_whitelist": formats,
        "protocol_whitelist": "http,tcp",
        "short_seek_size": _READ_ON,
    }


def open_rendition(url: str) -> Any:
    """Our own segments, read as one MP4. If it could seek, ffmpeg would first visit every fragment."""
    return ffmpeg.input(url, **guards("mov"), **UNTRIED, seekable=0, threads=1)


def as_flags(options: dict[str, Any]) -> list[str]:
    return [str(word) for name, value in options.items() for word in (f"-{name}", value) if word is not None]


def feed_options(feed: Feed, container: str, skipped: int = 0) -> dict[str, Any]:
    """Input options that close the stream's timestamp jumps. `skipped` bytes were left out before it."""
    options = {
        **guards(container, feed.late),
        "format": container,
        "max_pixels": limits.PIXELS,
        # The timeline alone decides about jumps.
        "dts_delta_threshold": 10**9,
        "dts_error_threshold": 10**9,
    }
    if feed.epochs:
        options["bsf:" + feed.selector] = f"setts=pts='{_retimed('PTS', feed, skipped)}':" + (
            f"dts='{_retimed('DTS', feed, skipped)}'"
        )
    return options


def _retimed(name: str, feed: Feed, skipped: int) -> str:
    # A packet that shares its PES with an earlier one has no position, so the last known one stands in.
    position = "st(0,max(ld(0),POS))"
    later = [(f"gte(ld(0),{at - skipped})", base - before) for (_, before), (at, base) in pairwise(feed.epochs)]
    base = total([f"({feed.epochs[0][1]})", *(f"{begun}*({step})" for begun, step in later)])
    rising = f"st(1,mod({name}-{base},{feed.period})+{total([begun for begun, _ in later])}*{feed.period})"
    shift = total([f"gte(ld(1),{time})*({ticks})" for time, ticks in feed.shifts])
    return f"{position};{rising};if(eq({name},NOPTS),NOPTS,ld(1)+{shift})"


def total(terms: Sequence[str]) -> str:
    """A sum as a balanced tree, because ffmpeg limits how deep an expression may be."""
    if len(terms) < 2:
        return terms[0] if terms else "0"
    half = len(terms) // 2
    return f"({total(terms[:half])}+{total(terms[half:])})"


def decimal(time: Fraction | float) -> str:
    return f"{float(time):.6f}"
