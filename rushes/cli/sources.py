"""Turning command-line arguments into a request."""

import re
from pathlib import Path
from typing import Any

lazy import langcodes

from rushes.cli.frame import printable
from rushes.model.base import parse
from rushes.model.errors import Code, RushesError
from rushes.model.profile import Profile, load_profile
from rushes.model.requests import NewAsset


def local_file(source: str) -> Path | None:
    """The file that the argument names, or None if it is a URL."""
    if re.match(r"[A-Za-z][A-Za-z0-9+]*://", source):
        return None
    path = Path(source)
    try:
        path.open("rb").close() if path.is_file() else path.stat()
    except OSError as error:
        raise RushesError(Code.INVALID_REQUEST, f"{source}: {error.strerror}.") from None
    if not path.is_file():
        raise RushesError(Code.INVALID_REQUEST, f"{source} is not a file.")
    return path


def source_fields(source: str) -> dict[str, Any]:
    path = local_file(source)
    return {"size": path.stat().st_size} if path else {"url": source}


def profile_choice(profile: str) -> str | Profile:
    is_file = Path(profile).suffix.lower() in (".yaml", ".yml") or Path(profile).name != profile
    return load_profile(Path(profile)) if is_file else profile


def new_asset(source: str, profile: str, subtitles: list[Path] | None, title: str = "", **more: Any) -> NewAsset:
    path = local_file(source)
    request = {
        **source_fields(source),
        "title": printable(title or (path.name if path else "")),
        "profile": profile_choice(profile),
        "subtitles": [read_subtitles(file) for file in subtitles or ()],
        **more,
    }
    return parse(NewAsset, request, "arguments")


def read_subtitles(path: Path) -> dict[str, str]:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise RushesError(Code.BAD_SUBTITLES, f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    language = path.stem.rpartition(".")[2]
    # Many three-letter words are the code of some language, so a bare name counts only with two.
    named = langcodes.tag_is_valid(language) and (language != path.stem or len(language.split("-")[0]) == 2)
    return {"text": text, "language": language if named else "und"}
