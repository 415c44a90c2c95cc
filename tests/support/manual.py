"""The manual's pages, and their examples for tests to run as they stand."""

import os
import re
import shlex
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCED = re.compile(r"^( *)```(?P<language>\w*)\n(?P<text>.*?)^\1```", re.DOTALL | re.MULTILINE)


def blocks(path, language=None):
    return [each["text"] for each in FENCED.finditer(path.read_text()) if language in (None, each["language"])]


def example(page, words, **placeholders):
    """The page's one block that has these words, with values for such names as ID and $STREAM.

    Give the page and the words as literals: that is how tests/manual/test_inventory.py finds what is tested.
    """
    found = [text for text in blocks(PAGES[page]) if words in text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {words!r}"
    [text] = found
    for name, value in placeholders.items():
        text = re.sub(rf"\$?\b{name}\b", str(value), text)
    return text


def arguments(line):
    """What a line gives to `rushes`, for a test that starts the command itself."""
    name, *words = shlex.split(line.removesuffix("&"), comments=True)
    assert name == "rushes"
    return words


def search_path(*programs):
    """A PATH with this installation's `rushes` and `python`, and with these programs."""
    return os.pathsep.join([*(str(Path(each).parent) for each in (sys.executable, *programs)), os.environ["PATH"]])
