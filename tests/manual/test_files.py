"""The manual's policies, configs and settings, given to the real parsers."""

import json
import os
import shlex
import sys
import tomllib
from unittest import mock

import pytest
import yaml

from rushes.gateway.console.settings import load_console_settings
from rushes.model.config import Config
from rushes.model.policy import Policy
from rushes.model.profile import Profile
from tests.drills.__main__ import DRILLS, parser
from tests.support.manual import ROOT, example
from tests.support.stack import program


def read(kind, text):
    return kind.model_validate(yaml.safe_load(text))


def test_the_policies_that_are_shown_as_defaults_are_the_defaults():
    assert read(Policy, example("configuration.md", "attempts:")).replace(errors={}) == Policy()
    assert read(Policy, example("fleet.md", "straggler_seconds")) == Policy()
    shown = yaml.safe_load(example("review.md", "reason_codes"))
    assert shown == Policy().model_dump(include={"review", "publish", "retention"})


def test_the_configs_mean_what_their_pages_say():
    assert read(Config, example("configuration.md", "watches:")).tenant("acme").quota == 500 * 10**9
    assert read(Config, example("publishing.md", "mirrors:")).stores["default"].mirrors
    assert read(Config, example("scaling.md", "scaling:")).scaling["cpu"].schedule
    policies = read(Config, example("review.md", "profile_policies"))
    assert [policies.policy(Policy(), "acme", name).review.approvers for name in ("hevc", "music")] == [2, 1]
    with pytest.raises(ValueError, match=r"watches\.a\.tenant"):
        Config.model_validate({"watches": {"a": {"location": "drop", "tenant": "Acme Inc"}}})


def test_the_fleets_profiles_are_valid():
    assert read(Profile, example("fleet.md", "pool:")).pool == "studio"
    assert [rung.priority for rung in read(Profile, example("fleet.md", "rungs:")).video.rungs] == [4, None, 2]


async def test_the_exports_for_single_sign_on_give_its_settings():
    dump = shlex.join([sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"])
    with mock.patch.dict(os.environ, json.loads(await program("sh", "-ec", example("console.md", "export") + dump))):
        groups = load_console_settings().oidc_groups
    assert {grant.tenant: grant.roles for grant in groups.values()} == {"default": {"review"}, "acme": {"admin"}}


async def test_the_drills_take_the_pages_arguments():
    words = shlex.split(example("reliability.md", "make drills"))
    command = await program(*words, "--dry-run", "--silent", "--old-file=.venv/.ready", cwd=ROOT)
    options = parser.parse_args(shlex.split(command.partition("tests.drills")[2]))
    assert options.drills[0] in DRILLS and options.only == ["reset run"]


def test_the_extra_for_models_exists():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert shlex.split(example("understanding.md", "pip install"))[-1] in [f".[{name}]" for name in extras]
