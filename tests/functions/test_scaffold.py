"""A new function, taken through the steps of the docs, and of its own README and Dockerfile."""

import json
import re
import shutil

import pytest

from rushes.flows.functions.scaffold import scaffold
from rushes.model.errors import RushesError
from tests.support.manual import arguments, blocks, example, search_path
from tests.support.stack import eventually, program


async def test_the_scaffold_passes_its_test_and_serves_as_its_image_would(stack, rushes, clip, tmp_path, monkeypatch):
    asset = await stack.in_review(clip)
    new, *trying, serve, call = example("functions.md", "function new", ID=asset.id).splitlines()
    rushes.environment |= {"PATH": search_path(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    await program("sh", "-ec", new, cwd=tmp_path, env=rushes.environment)
    monkeypatch.chdir(folder := tmp_path / "too-loud")
    assert len(list(folder.iterdir())) == 6
    for place in (tmp_path, folder):
        shutil.copy(clip, place / "clip.mp4")
    own = blocks(folder / "README.md")[0].splitlines()
    said = await program("sh", "-ec", "\n".join(dict.fromkeys([*trying, *own])), env=rushes.environment)
    assert "1 passed" in said and re.findall(r'"loud_seconds": (\d)', said) == ["0", "2"]

    recipe, config = (folder / "Dockerfile").read_text(), str(folder / "rushes.yaml")
    check = re.search("^RUN rushes (.*)", recipe, re.MULTILINE)[1].split()
    assert [each["queue"] for each in rushes.json(*check, RUSHES_CONFIG=config)] == ["fn-too-loud@1"]
    reach = {"TEMPORAL_ADDRESS": stack.temporal_address, "RUSHES_PRIVATE_STORE": str(stack.settings.home / "private")}
    rushes.start(*json.loads(re.search("^CMD (.*)", recipe, re.MULTILINE)[1])[1:], RUSHES_CONFIG=config, **reach)
    setting, command = serve.split(maxsplit=1)
    rushes.start(*arguments(command), **dict([setting.split("=")]), **reach)

    async def served():
        return [each for each in await stack.client.functions() if each.name == "too-loud" and each.workers == 2]

    await eventually(served)
    script = f"""{call}; rushes function list
        rushes function call too-loud --asset {asset.id} --input '{{"limit_db": -30}}'
        echo then; rushes findings {asset.id}"""
    gateway = {"RUSHES_URL": stack.url, "RUSHES_TOKEN": stack.token}
    called, listed = (await program("sh", "-ec", script, env=rushes.environment | gateway)).split("\nthen\n")
    assert "too-loud@1(limit_db)" in called and re.findall(r'"loud_seconds": (\d)', called) == ["0", "2"]
    assert listed.count("Loud: -21 dB") == 2


@pytest.mark.parametrize("name", ["class", "wave", "function", "a-b_c"])
def test_any_name_gives_code_that_loads_and_nothing_is_overwritten(tmp_path, name):
    scaffold(name, tmp_path)
    exec((tmp_path / "main.py").read_text(), module := {})
    assert module["wave"].open and module[(tmp_path / "rushes.yaml").read_text().split(":")[4].split()[0]].declaration
    for other in (name, "analyze", "../x"):
        with pytest.raises(RushesError):
            scaffold(other, tmp_path)
