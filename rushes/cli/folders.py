"""A folder's sources, and the checksums and subtitles that lie with them."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rushes.model import checksums
from rushes.model.dropped import is_candidate, is_clutter, is_subtitles
from rushes.model.errors import Code, RushesError


@dataclass
class Companions:
    checksums: dict[str, str] = field(default_factory=dict)  # by algorithm
    subtitles: list[Path] = field(default_factory=list)


def files_in(folder: Path) -> list[Path]:
    return _sources(folder, _walk(folder))


def _sources(folder: Path, files: list[Path]) -> list[Path]:
    if not (found := [path for path in files if is_candidate(path.name)]):
        raise RushesError(Code.INVALID_REQUEST, f"{folder} holds no file to submit.")
    return found


def read_folder(folder: Path) -> tuple[dict[Path, Companions], list[str]]:
    """Also says which checksums and subtitles belong to no source."""
    files = _walk(folder)
    sources = {path: Companions() for path in _sources(folder, files)}
    others = [path for path in files if path not in sources]
    listed = list(_add_listed(sources, others))
    lists = {file for file, _, found in listed if found}
    used = {*lists, *_add_subtitles(sources, others)}
    for path, companions in sources.items():  # a source's own checksum file goes before a list
        for kind, name in checksums.sidecars(path.name):
            if (file := path.with_name(name)).is_file():
                companions.checksums[kind] = checksums.read_checksum(file.read_bytes(), kind, path.name)
                used.add(file)
    notes = [f"{path} belongs to no source, and is left out." for path in others if path not in used]
    missing = (
        (file, name) for file, name, found in listed if file in lists and not (found or (file.parent / name).exists())
    )
    return sources, notes + [f"{file} lists {name}, which is not there." for file, name in missing]


def _walk(folder: Path) -> list[Path]:
    paths = folder.rglob("*")
    return sorted(path for path in paths if path.is_file() and not is_clutter(path.relative_to(folder).as_posix()))


def _add_listed(sources: dict[Path, Companions], files: list[Path]) -> Iterator[tuple[Path, str, bool]]:
    """Gives each list's entries, and whether they name a source."""
    by_name = {_composed(path): companions for path, companions in sources.items()}
    for file in files:
        if kind := checksums.kind_of(file.name):
            for name, value in checksums.entries(file.read_bytes(), kind):
                if companions := sources.get(file.parent / name) or by_name.get(_composed(file.parent / name)):
                    companions.checksums[kind] = value
                yield file, name, bool(companions)


def _composed(path: Path) -> str:
    """macOS can write an accent as a character of its own."""
    return unicodedata.normalize("NFC", str(path))


def _add_subtitles(sources: dict[Path, Companions], files: list[Path]) -> Iterator[Path]:
    """talk.srt and talk.en.srt belong to talk.mp4, unless there is a talk.en.mp4."""
    by_stem: dict[Path, list[Companions]] = {}
    for path, companions in sources.items():
        by_stem.setdefault(path.with_suffix(""), []).append(companions)
    for file in files:
        if is_subtitles(file.name):
            stem = file.with_suffix("")
            for companions in by_stem.get(stem) or by_stem.get(stem.with_suffix(""), []):
                companions.subtitles.append(file)
                yield file
