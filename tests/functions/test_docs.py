"""The examples in the docs on functions, as they stand."""

import json
import shutil
from importlib.util import find_spec

import pytest
import yaml

from rushes.model.config import Config
from tests.support import clips
from tests.support.command import invoke
from tests.support.manual import example
from tests.support.tools import need


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSHES_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    async def run(*words, status=0):
        return json.loads((await invoke(*words, "--json", status=status)).stdout)

    return run


async def test_the_two_functions_work(cli, make, tmp_path):
    need(find_spec("PIL") and shutil.which("node"), "Node.js, and Pillow, which `make models` installs")
    (tmp_path / "dim.py").write_text(example("functions.md", "def dim"))
    (tmp_path / "words.js").write_text(example("functions.md", "readline"))
    (tmp_path / "rushes.yaml").write_text(example("functions.md", "functions:"))
    clip = make("a.mp4", clips.pattern(more=",drawbox=c=black:t=fill:enable='gt(t,1.2)'"), clips.X264)
    dim = await cli("function", "try", "dim", clip, "--config", "rushes.yaml", "--save", "kept")
    assert (dim["output"], dim["findings"][0]["start"]) == ({"dim_frames": 1}, 1.5)
    assert (tmp_path / "kept/levels.csv").read_text().endswith("\n1.5,0\n")
    words = ("function", "try", "words@2", "--config", "rushes.yaml", "--input")
    assert (await cli(*words, '{"text": "a b"}'))["output"] == {"words": 2}
    assert (await cli(*words, '{"text": " "}', status=1))["error"]["code"] == "bad_input"


async def test_the_flow_and_the_config_for_understanding_are_valid(cli, tmp_path):
    flow, config = example("understanding.md", "steps:"), example("understanding.md", "models:")
    (tmp_path / "look.yaml").write_text(flow)
    await cli("flow", "check", "look.yaml", "--hook", "before_review")
    assert Config.model_validate(yaml.safe_load(config)).models.replace(labels=None) == Config().models
