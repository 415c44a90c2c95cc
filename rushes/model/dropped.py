"""Which files of a folder are meant as sources."""

from rushes.model.checksums import is_sidecar

_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", ".aspx", "~")
_CLUTTER = ("thumbs.db", "desktop.ini")


def is_candidate(name: str) -> bool:
    """Not what is hidden, a checksum, an operating system's own, or named by a copying tool as unfinished."""
    parts = name.lower().split("/")
    hidden = any(part.startswith(".") for part in parts)
    return not (hidden or is_sidecar(name) or parts[-1].endswith(_UNFINISHED) or parts[-1] in _CLUTTER)
