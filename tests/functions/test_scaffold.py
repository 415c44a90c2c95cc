"""A new function, taken through the steps of its own README and Dockerfile."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from rushes.flows.functions.scaffold import scaffold
from rushes.model.errors import RushesError
from tests.support.stack import eventually, program


async def test_the_scaffold_passes_its_test_and_serves_as_its_image_would(stack, rushes, clip, tmp_path):
    folder = tmp_path / "too-loud"
    assert len(rushes.json("function", "new", "too-loud", folder)["files"]) == 6
    (folder / "clip.mp4").write_bytes(clip.read_bytes())
    rushes.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    first = re.search(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    said = await program(
        "sh", "-ec", first, cwd=folder, env=rushes.environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    )
    assert "1 passed" in said and '"loud_seconds": 2' in said

    recipe, config = (folder / "Dockerfile").read_text(), str(folder / "rushes.yaml")
    check = re.search("^RUN rushes (.*)", recipe, re.MULTILINE)[1].split()
    assert [each["queue"] for each in rushes.json(*check, RUSHES_CONFIG=config)] == ["fn-too-loud@1"]
    reach = {"TEMPORAL_ADDRESS": stack.temporal_address, "RUSHES_PRIVATE_STORE": str(stack.settings.home / "private")}
    rushes.start(*json.loads(re.search("^CMD (.*)", recipe, re.MULTILINE)[1])[1:], RUSHES_CONFIG=config, **reach)
    asset = await stack.in_review(clip)

    async def served():
        return [each for each in await stack.client.functions() if each.name == "too-loud" and each.workers]

    await eventually(served)
    script = f"""rushes function list; rushes function call too-loud --asset {asset.id} --input '{{"limit_db": -30}}'
        echo then; rushes findings {asset.id}"""
    gateway = {"RUSHES_URL": stack.url, "RUSHES_TOKEN": stack.token}
    called, listed = (await program("sh", "-ec", script, env=rushes.environment | gateway)).split("\nthen\n")
    assert "too-loud@1(limit_db)" in called and '"loud_seconds": 2' in called
    assert listed.count("Loud: -21 dB") == 2


@pytest.mark.parametrize("name", ["class", "wave", "function", "a-b_c"])
def test_any_name_gives_code_that_loads_and_nothing_is_overwritten(tmp_path, name):
    scaffold(name, tmp_path)
    exec((tmp_path / "main.py").read_text(), module := {})
    assert module["wave"].open and module[(tmp_path / "rushes.yaml").read_text().split(":")[4].split()[0]].declaration
    for other in (name, "analyze", "../x"):
        with pytest.raises(RushesError):
            scaffold(other, tmp_path)
