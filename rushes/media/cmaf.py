"""Cutting a fragmented MP4 of a picture into CMAF segments, and reading what they really hold."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from rushes.model.errors import Code, RushesError
from rushes.model.revision import Segment, Track

INIT = "init.mp4"
_SAMPLE_ENTRY_FIELDS = 78  # bytes before a picture's own boxes


class Fragment(NamedTuple):
    """Times are in the track's ticks, as a player that honours the edit list shows them."""

    samples: int
    first: int
    last: int
    starts_with_key: bool


def split(path: Path, folder: Path, first_number: int, frames: Sequence[int]) -> tuple[Track, list[Fragment]]:
    """Write `init.mp4` and segments of so many frames into the folder, which names the track."""
    folder.mkdir(exist_ok=True)
    init, moof = b"", b""
    segments: list[Segment] = []
    held: list[Fragment] = []  # what each segment holds. A copied one can have several GOPs, each a fragment.
    with path.open("rb") as file:
        while header := file.read(8):
            box = header + file.read(int.from_bytes(header[:4]) - 8)
            if header[4:] in (b"ftyp", b"moov"):
                init += box
            elif header[4:] == b"moof":
                moof = box
            elif header[4:] == b"mdat":
                fragment, ticks = _read_fragment(moof, init)
                if not held or (len(held) <= len(frames) and held[-1].samples >= frames[len(held) - 1]):
                    segments.append(Segment(name=f"{folder.name}/{first_number + len(held)}.m4s", ticks=0, size=0))
                    held.append(fragment._replace(samples=0))
                with (folder.parent / segments[-1].name).open("ab") as segment:
                    segment.write(moof + box)
                    segments[-1] = segments[-1].replace(ticks=segments[-1].ticks + ticks, size=segment.tell())
                held[-1] = held[-1]._replace(samples=held[-1].samples + fragment.samples, last=fragment.last)
    if not segments:
        return Track(name=folder.name, kind="video", codecs="", timescale=1, segments=()), []
    (folder / INIT).write_bytes(init)
    mdhd = _find(init, b"moov", b"trak", b"mdia", b"mdhd")
    timescale = int.from_bytes(mdhd[20:24] if mdhd[0] else mdhd[12:16])
    return Track(
        name=folder.name, kind="video", codecs=_codecs(init), timescale=timescale, segments=tuple(segments)
    ), held


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + 8 <= len(data) and (size := int.from_bytes(data[at : at + 4])) >= 8:
        yield data[at + 4 : at + 8], data[at + 8 : at + size]
        at += size


def _find(data: bytes, *path: bytes) -> bytes:
    for kind in path:
        data = next((body for found, body in _boxes(data) if found == kind), b"")
    return data


def _edit_start(init: bytes) -> int:
    edits = _find(init, b"moov", b"trak", b"edts", b"elst")
    if not edits:
        return 0
    return int.from_bytes(edits[16:24] if edits[0] else edits[12:16], signed=True)


def _read_fragment(moof: bytes, init: bytes) -> tuple[Fragment, int]:
    """ISO 14496-12, 8.8.7 and 8.8.8: flags say which of the optional fields follow."""
    traf = _find(moof, b"moof", b"traf")
    tfhd = _find(traf, b"tfhd")
    flags, at = int.from_bytes(tfhd[1:4]), 8
    defaults = {}
    for bit, size in ((0x1, 8), (0x2, 4), (0x8, 4), (0x10, 4), (0x20, 4)):
        if flags & bit:
            defaults[bit], at = int.from_bytes(tfhd[at : at + size]), at + size
    start = clock = int.from_bytes(_find(traf, b"tfdt")[4:]) - _edit_start(init)
    times, sample_flags = [], []
    for trun in (body for kind, body in _boxes(traf) if kind == b"trun"):
        flags, at = int.from_bytes(trun[1:4]), 8
        at += 4 * bool(flags & 0x1)
        if flags & 0x4:
            sample_flags.append(int.from_bytes(trun[at : at + 4]))
            at += 4
        fields = [bit for bit in (0x100, 0x200, 0x400, 0x800) if flags & bit]
        for number in range(int.from_bytes(trun[4:8])):
            values = struct.unpack_from(f">{len(fields)}i", trun, at + 4 * len(fields) * number)
            sample = dict(zip(fields, values, strict=True))
            times.append(clock + sample.get(0x800, 0))
            sample_flags.append(sample.get(0x400, defaults.get(0x20, 0)))
            clock += sample.get(0x100, defaults.get(0x8, 0))
    return Fragment(len(times), min(times), max(times), not sample_flags[0] & 0x10000), clock - start


def _codecs(init: bytes) -> str:
    """The RFC 6381 name of what the init segment describes."""
    descriptions = _find(init, b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
    name, entry = next(_boxes(descriptions[8:]))
    entry = entry[_SAMPLE_ENTRY_FIELDS:]
    if name == b"avc1":
        return f"avc1.{_find(entry, b'avcC')[1:4].hex()}"
    if name == b"hvc1":
        config = _find(entry, b"hvcC")
        compatible = int(f"{int.from_bytes(config[2:6]):032b}"[::-1], 2)
        tier = "H" if config[1] & 0x20 else "L"
        constraints = "".join(f".{byte:02X}" for byte in config[6:12].rstrip(b"\0"))
        return f"hvc1.{config[1] & 0x1F}.{compatible:X}.{tier}{config[12]}{constraints}"
    if name == b"av01":
        config = _find(entry, b"av1C")
        tier, depth = "H" if config[2] & 0x80 else "M", 10 if config[2] & 0x40 else 8
        return f"av01.{config[1] >> 5}.{config[1] & 0x1F:02d}{tier}.{depth:02d}"
    raise RushesError(Code.BAD_OUTPUT, f"The encoder wrote an unknown kind of track: {name!r}.")
