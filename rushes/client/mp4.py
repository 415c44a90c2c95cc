from pathlib import Path

from rushes.model import limits

_WORTHWHILE = 8 * 2**20  # a smaller file is there before a first chunk could be


def trailing_index(path: Path) -> bytes:
    """What follows the media of an MP4 whose index is at its end. Otherwise nothing."""
    size, at = path.stat().st_size, 0
    with path.open("rb") as file:
        while size >= _WORTHWHILE and (header := file.read(16))[4:8] in (b"ftyp", b"wide", b"free", b"uuid", b"mdat"):
            length = int.from_bytes(header[:4])
            length = int.from_bytes(header[8:]) if length == 1 else length
            if length < 8 or at + length >= size:
                break
            at = file.seek(at + length)
            if header[4:8] == b"mdat":
                return file.read() if size - at <= limits.TAIL_BYTES else b""
    return b""
