"""Whatever the docs point to exists: pages, headings, files, commands, options, settings and make targets."""

import re

import pytest
import typer

from rushes.gateway.console.settings import ConsoleSettings
from rushes.model.errors import Code
from rushes.model.fleet import Scaling
from rushes.settings import Settings
from tests.support.manual import FENCED, PAGES, ROOT, blocks
from workers.main import app

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)


def prose(page):
    return FENCED.sub("", page.read_text())


def code(page):
    """The spans in backticks, and the lines of shell."""
    lines = [line.partition(" #")[0] for text in blocks(page, "sh") for line in text.splitlines()]
    return [*(" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))), *lines]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands(group=None, path=()):
    group = group or typer.main.get_command(app)
    yield path, group
    for name, each in getattr(group, "commands", {}).items():
        yield from commands(each, (*path, name))


COMMANDS = dict(commands())


def is_known(line):
    path, words = (), line.split()
    while words and hasattr(COMMANDS[path], "commands") and words[0][0].islower():
        if (path := (*path, words.pop(0))) not in COMMANDS:
            return False
    options = {"--help", *(name for each in COMMANDS[path].params for name in (*each.opts, *each.secondary_opts))}
    return set(re.findall(r"--[a-z][\w-]*", line)) <= options


@each_page
def test_links_and_files(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
    ours = r"(activities|benchmarks|deploy|docs|examples|rushes|tests|workers|workflows)/[a-z0-9_/.-]*"
    assert [name for name in code(page) if re.fullmatch(ours, name) and not (ROOT / name).exists()] == []


@each_page
def test_commands_settings_and_targets(page):
    lines = [found for each in code(page) for found in re.findall(r"(?:^|\s)rushes ([a-z][^|&]*)", each)]
    assert [line for line in lines if not is_known(line) and not line.startswith("deploy/")] == []

    settings = {f"RUSHES_{name.upper()}" for kind in (Settings, ConsoleSettings) for name in kind.model_fields}
    of_the_shell = {"RUSHES_GRPC"}
    assert set(re.findall(r"\bRUSHES_[A-Z_]*[A-Z]\b", page.read_text())) - settings - of_the_shell == set()

    targets = set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    targets |= {"bench-NAME", *(f"bench-{each.stem}" for each in ROOT.glob("benchmarks/*.py"))}
    assert {found[1] for each in code(page) if (found := re.match(r"make ([\w-]+)", each))} - targets == set()


def test_every_page_command_and_error_can_be_found():
    readme, manual = PAGES["README.md"].read_text(), " ".join(each for page in PAGES.values() for each in code(page))
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
    assert [path for path in COMMANDS if len(path) == 1 and f"rushes {path[0]}" not in manual] == []
    assert [each.value for each in Code if each.value not in manual] == []


def test_every_setting_and_scaling_field_is_on_its_page():
    for page, names in (
        ("configuration.md", [f"RUSHES_{name.upper()}" for name in Settings.model_fields]),
        ("scaling.md", Scaling.model_fields),
    ):
        assert set(names) - set(code(PAGES[page])) == set()
