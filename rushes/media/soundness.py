"""Refusing files that are cut short, encrypted or beyond the limits."""

from collections.abc import Iterable, Mapping

from rushes.media.packets import Packets
from rushes.media.probe import Probe
from rushes.media.reader import Readable, read_bytes
from rushes.model import limits
from rushes.model.errors import Code, RushesError

_MP4_OPENERS = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"styp")
_MP4_MEDIA = (b"moov", b"mdat", b"moof")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_ASF_HEADER = bytes.fromhex("3026b2758e66cf11")
_MXF_HEADER = bytes.fromhex("060e2b34020501010d0102010102")
_ENCRYPTED_TAGS = ("encv", "enca", "drms", "drmi", "aavd")
# Their headers state a length that the writer measured. Elsewhere ffmpeg estimates it, or reads the last packet.
# The seconds are how far that length may honestly be off: a last frame's duration is often unknown.
_STATES_LENGTH = {
    **dict.fromkeys(("mov", "matroska", "avi", "flv", "asf", "mxf", "rm"), 0.25),
    **dict.fromkeys(("mp3", "flac", "wv", "ape", "tta"), 0.06),
}


async def check_size(source: Readable) -> bool:
    """Compare the file's size with what its outer structure promises. True if that shows it whole."""
    if not source.size:
        raise RushesError(Code.EMPTY)
    promised = await _promised_size(source)
    if promised and promised > source.size:
        message = f"The file is cut short: it has {source.size:,} bytes of at least {promised:,}."
        raise RushesError(Code.TRUNCATED, message)
    # A download that stopped may have had all its space already, filled with zeros.
    blank = not any(await read_bytes(source, max(0, source.size - 64), 64))
    return bool(promised and promised + 8 >= source.size and not blank)


async def _promised_size(source: Readable) -> int | None:
    head = await read_bytes(source, 0, 256)
    if head[4:8] in _MP4_OPENERS:
        return await _mp4_size(source)
    if head[:4] in (b"RIFF", b"FORM"):
        size = int.from_bytes(head[4:8], "little" if head[:4] == b"RIFF" else "big")
        # A writer that could not seek back leaves a placeholder near 0, 2 GiB or 4 GiB.
        placeholder = size < 64 or any(abs(size - mark) < 2**17 for mark in (2**31, 2**32))
        return None if placeholder else size  # some writers count the header's 8 bytes, and some do not
    if head[:4] == b"\x1a\x45\xdf\xa3" and 0 < (at := head.find(_MATROSKA_SEGMENT) + 4) - 4 < len(head) - 12:
        length = 9 - head[at].bit_length()
        unknown = 2 ** (7 * length) - 1
        size = int.from_bytes(head[at : at + length]) & unknown
        return None if size in (0, unknown) else at + length + size
    if head[:4] == b"RF64":
        return int.from_bytes(head[20:28], "little") or None
    if head.startswith(b"riff\x2e\x91"):  # Wave64
        return size if 0 < (size := int.from_bytes(head[16:24], "little")) < 2**62 else None
    if head[:4] == b"caff":
        return await _caf_size(source)
    if head[:4] == b"OggS":
        return await _ogg_size(source)
    if head.startswith(_ASF_HEADER):  # the data object follows the header object
        header = int.from_bytes(head[16:24], "little")
        data = int.from_bytes(await read_bytes(source, header + 16, 8), "little")
        return header + data if data > 50 else None  # a live stream states none
    if head.startswith(_MXF_HEADER):  # it says where the footer begins
        at = 17 + (head[16] & 0x7F if head[16] & 0x80 else 0)
        return int.from_bytes(head[at + 24 : at + 32]) or None
    if head.startswith(b"GIF8") and b"\0;" not in await read_bytes(source, max(0, source.size - 256), 256):
        return source.size + 1  # its closing byte is missing
    return None


async def _mp4_size(source: Readable) -> int | None:
    at, kinds = 0, set[bytes]()
    while at + 8 <= source.size:
        header = await read_bytes(source, at, 16)
        size, kind = int.from_bytes(header[:4]), header[4:8]
        size = int.from_bytes(header[8:]) if size == 1 else size
        kinds.add(kind)
        if kind == b"moof":  # there may be thousands; the demuxer notices a broken one
            return None
        if size < 8 or (at + size > source.size and kind not in _MP4_MEDIA):
            break  # a box that runs to the end, or a maker's own trailer
        at += size
    if at <= source.size and b"moov" not in kinds:
        if b"meta" in kinds:  # HEIC or AVIF, of which ffmpeg would show one tile
            raise RushesError(Code.NOT_MEDIA, "The file is a photo, not video or sound.")
        raise RushesError(Code.TRUNCATED, "The file is cut short: its index (the moov box) is missing.")
    return at if at >= source.size else None


async def _caf_size(source: Readable) -> int | None:
    at = 8
    while len(header := await read_bytes(source, at, 12)) == 12:
        if (size := int.from_bytes(header[4:], signed=True)) < 0:  # it runs to the end
            return None
        at += 12 + size
        if header[:4] == b"data":
            return at
    return None


async def _ogg_size(source: Readable) -> int | None:
    start = max(0, source.size - 2**16)  # a page is shorter than this
    tail = await read_bytes(source, start, 2**16)
    at = tail.rfind(b"OggS\0")
    if at < 0 or at + 27 > len(tail) or not any(tail[-256:]):
        raise RushesError(Code.TRUNCATED, "The file is cut short: its last page is missing.")
    table = tail[at + 27 : at + 27 + tail[at + 26]]
    return start + at + 27 + tail[at + 26] + sum(table)


def check_headers(probe: Probe) -> None:
    for stream in probe.streams:
        if stream.codec_tag_string in _ENCRYPTED_TAGS or stream.tag("enc_key_id"):
            raise RushesError(Code.ENCRYPTED)
        if stream.width * stream.height > limits.PIXELS:
            message = f"The picture is {stream.width}x{stream.height}; the limit is {limits.PIXELS:,} pixels."
            raise RushesError(Code.OVER_LIMIT, message)
    if any("DRM protected" in line for line in probe.log):
        raise RushesError(Code.ENCRYPTED)
    for kind in ("video", "audio", "subtitle"):
        if (count := len(probe.of_type(kind))) > limits.TRACKS:
            raise RushesError(Code.OVER_LIMIT, f"The file has {count} {kind} tracks; the limit is {limits.TRACKS}.")


def check_length(probe: Probe, index: Mapping[int, Packets], log: list[str]) -> None:
    """For a file whose structure does not show it whole: did the packets reach the stated length?"""
    if probe.container in ("mov", "flv") and any(packets.damaged_end for packets in index.values()):
        raise RushesError(Code.TRUNCATED, "The file is cut short in the middle of a frame.")
    if probe.container == "mov" and any("partial file" in line for line in log):
        raise RushesError(Code.TRUNCATED, "The file is cut short: its index names frames that are missing.")
    stated = probe.format.duration
    estimated = any("Estimating duration" in line for line in log)
    if not stated or estimated or probe.container not in _STATES_LENGTH:
        return
    ends = [
        (max(run.pts) + run.last_duration) * packets.stream.time_base
        for packets in index.values()
        for run in packets.runs
    ]
    found = float(max(ends, default=0))
    slack = 10 if probe.of_type("subtitle") else _STATES_LENGTH[probe.container]  # a cue can outlast the picture
    if found < stated - slack:
        message = f"The file is cut short: it ends at {found:.1f} s of {stated:.1f} s."
        raise RushesError(Code.TRUNCATED, message)


def check_programme(video: Packets, others: Iterable[Packets]) -> None:
    """Joined broadcasts can go on in another stream, which would be lost in silence."""
    for other in others:
        if video.runs and other.runs and other.runs[0].position > video.runs[-1].last_position:
            message = "The picture ends, and the file goes on in another stream. Cut it there, or remux it."
            raise RushesError(Code.UNDECODABLE, message)
