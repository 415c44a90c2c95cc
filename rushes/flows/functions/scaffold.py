"""Writing a new function's folder."""

import keyword
import re
from pathlib import Path
from string import Template

from rushes.model.errors import Code, RushesError
from rushes.model.function import BUILT_IN
from rushes.model.hosting import NAME

_TEMPLATES = Path(__file__).with_name("template")


def scaffold(name: str, folder: Path) -> list[Path]:
    if not re.fullmatch(NAME, name) or name in BUILT_IN:
        message = (
            f"{name!r} cannot be the name: take up to 48 of a-z, 0-9, - and _, from a letter, and no built-in one."
        )
        raise RushesError(Code.INVALID_REQUEST, message)
    python = name.replace("-", "_")
    if keyword.iskeyword(python) or python in ("function", "array", "math", "wave"):  # which the module imports
        python += "_"
    values = {"name": name, "python": python}
    files = {folder / path.name.removesuffix(".in"): path for path in sorted(_TEMPLATES.glob("*.in"))}
    if taken := [path for path in files if path.exists()]:
        raise RushesError(Code.INVALID_REQUEST, f"{taken[0]} exists already.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, template in files.items():
            path.write_text(Template(template.read_text()).substitute(values))
    except OSError as error:
        raise RushesError(Code.INVALID_REQUEST, f"{folder}: {error.strerror}.") from None
    return list(files)
