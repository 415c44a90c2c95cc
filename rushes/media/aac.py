"""Writing AAC packets as CMAF segments. Packets from separate encodes are spliced here, which no muxer offers."""

import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

FRAME = 1024  # samples in a packet, and in the encoder's lead-in
CODECS = "mp4a.40.2"
_RATE_INDEX = {48_000: 3, 44_100: 4}
RATES = tuple(_RATE_INDEX)
# By channels: one element with no bands in it, then the end mark (ISO 14496-3, 4.4.2).
SILENCE = {1: bytes.fromhex("00000007"), 2: bytes.fromhex("2000000000000e")}
_UNITY = struct.pack(">9I", 0x10000, 0, 0, 0, 0x10000, 0, 0, 0, 0x40000000)


def read_adts(file: BinaryIO) -> Iterator[bytes]:
    """ffmpeg writes a header of seven bytes before each packet."""
    while header := file.read(7):
        yield file.read((int.from_bytes(header[3:6]) >> 5 & 0x1FFF) - 7)


def _box(kind: str, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind.encode()) + body


def _words(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def _descriptor(tag: int, body: bytes) -> bytes:
    return bytes([tag, len(body)]) + body


def init_segment(rate: int, channels: int, skip: int) -> bytes:
    """ISO 14496-12 and -14, for one AAC-LC track whose edit list takes off `skip` samples."""
    config = _descriptor(5, (2 << 11 | _RATE_INDEX[rate] << 7 | channels << 3).to_bytes(2))
    stream = _descriptor(3, b"\0\1\0" + _descriptor(4, b"\x40\x15" + bytes(11) + config) + _descriptor(6, b"\2"))
    entry = _box("mp4a", _words(0, 1, 0, 0, channels << 16 | 16, 0, rate << 16), _box("esds", _words(0), stream))
    tables = (_box(kind, _words(0, 0)) for kind in ("stts", "stsc", "stco"))
    media = _box(
        "mdia",
        _box("mdhd", _words(0, 0, 0, rate, 0, 0x55C40000)),  # the language is "und"; the manifests name it
        _box("hdlr", _words(0, 0), b"soun", bytes(13)),
        _box(
            "minf",
            _box("smhd", _words(0, 0)),
            _box("dinf", _box("dref", _words(0, 1), _box("url ", _words(1)))),
            _box("stbl", _box("stsd", _words(0, 1), entry), *tables, _box("stsz", _words(0, 0, 0))),
        ),
    )
    header = _box("tkhd", _words(3, 0, 0, 1, 0, 0, 0, 0, 1, 0x1000000), _UNITY, _words(0, 0))
    return _box("ftyp", b"iso6", _words(0), b"iso6cmfcmp41") + _box(
        "moov",
        _box("mvhd", _words(0, 0, 0, rate, 0, 0x10000, 0x1000000, 0, 0), _UNITY, bytes(24), _words(2)),
        _box("trak", header, _box("edts", _box("elst", _words(0, 1, 0, skip, 0x10000))), media),
        _box("mvex", _box("trex", _words(0, 1, 1, FRAME, 0, 0))),
    )


def media_segment(number: int, start: int, packets: Sequence[bytes]) -> bytes:
    """`start` is the first packet's time, in samples."""

    def fragment(data_offset: int) -> bytes:
        return _box(
            "moof",
            _box("mfhd", _words(0, number)),
            _box(
                "traf",
                _box("tfhd", _words(0x020028, 1, FRAME, 0x2000000)),  # offsets count from the moof
                _box("tfdt", _words(1 << 24), start.to_bytes(8)),
                _box("trun", _words(0x201, len(packets), data_offset, *map(len, packets))),
            ),
        )

    return fragment(len(fragment(0)) + 8) + _box("mdat", *packets)
