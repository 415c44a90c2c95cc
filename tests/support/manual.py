"""The examples in the docs, for tests to run as they stand."""

import os
import re
import shlex
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def shell(page, number=0, **placeholders):
    """The lines of a page's shell example, with values for such words as ID and $STREAM."""
    text = examples(page, "sh")[number]
    for name, value in placeholders.items():
        text = re.sub(rf"\$?\b{name}\b", str(value), text)
    return text.splitlines()


def arguments(line):
    """What a line gives to `rushes`, for a test that starts the command itself."""
    name, *words = shlex.split(line.removesuffix("&"), comments=True)
    assert name == "rushes"
    return words


def search_path(*programs):
    """A PATH with this installation's `rushes` and `python`, and with these programs."""
    return os.pathsep.join([*(str(Path(each).parent) for each in (sys.executable, *programs)), os.environ["PATH"]])
