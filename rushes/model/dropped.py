"""Which files of a folder are meant as sources."""

from rushes.model.checksums import kind_of

_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", ".aspx", "~")
_CLUTTER = ("thumbs.db", "desktop.ini")


def is_clutter(name: str) -> bool:
    """Hidden, an operating system's own, or named by a copying tool as unfinished."""
    parts = name.lower().split("/")
    return any(part.startswith(".") for part in parts) or parts[-1].endswith(_UNFINISHED) or parts[-1] in _CLUTTER


def is_subtitles(name: str) -> bool:
    return name.lower().endswith((".srt", ".vtt"))


def is_candidate(name: str) -> bool:
    return not (is_clutter(name) or kind_of(name) or is_subtitles(name))
