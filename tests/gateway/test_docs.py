"""The examples in the docs, run as they stand, and the commands, on the stack that `rushes up` gives."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from rushes.model.config import Config
from rushes.model.policy import Policy
from rushes.settings import Settings
from tests.support.stack import Processes, program
from tests.support.tools import CURL, GRPCURL, tool

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    rushes = Processes(tmp_path_factory.mktemp("docs") / "home")
    rushes.stack = rushes.up().stack
    yield rushes
    rushes.close()


async def test_the_api_examples_work(up, clip, tmp_path):
    shutil.copy(clip, tmp_path / "talk.mp4")
    folders = [Path(sys.executable).parent, tool(GRPCURL).parent, tool(CURL).parent, os.environ["PATH"]]
    environment = os.environ | {
        "PATH": os.pathsep.join(map(str, folders)),
        "RUSHES_URL": up.stack["url"],
        "RUSHES_GRPC": up.stack["grpc_address"],
        "RUSHES_TOKEN": up.run("keys", "create", "--role", "admin").stdout.strip(),
    }
    (curl, grpcurl), [python] = examples("api.md", "sh"), examples("api.md", "python")
    for words in (("sh", "-ec", curl), (sys.executable, "-c", python)):
        assert (await program(*words, env=environment, cwd=tmp_path)).endswith("/master.m3u8\n")
    assert len(json.loads(await program("sh", "-ec", grpcurl, env=environment))["assets"]) == 2


def test_a_folder_is_submitted_once_approved_at_once_and_taken_down(up, clip, tmp_path):
    (folder := tmp_path / "day 1").mkdir()
    for name in ("a.mp4", "b.mp4", ".hidden.mp4"):
        shutil.copy(clip, folder / name)
    (folder / "b.mp4.md5").write_text("0" * 32)
    good, bad = (asset["id"] for asset in up.json("submit", folder, "--meta", "day=1"))
    assert [asset["id"] for asset in up.json("submit", folder, "--meta", "day=1")] == [good, bad]
    assert up.run("batch", "status", "day 1", "--wait").stdout == "1 waiting, 0 running, 0 done, 1 failed\n"
    seen = up.run("list", "--batch", "day 1", "--state", "in_review", "--json").stdout
    assert up.json("batch", "approve", "day 1", "-", stdin=seen)[0]["state"] == "publishing"
    assert up.json("batch", "retry", "--error", "checksum_mismatch")[0]["asset_id"] == bad
    assert up.json("withdraw", good)["state"] == "withdrawn"
    assert up.json("delete", good) == {"id": good, "deleted": True}


def test_the_operations_page_has_every_setting_and_valid_files():
    policy, config = map(yaml.safe_load, examples("operations.md", "yaml"))
    assert Policy.model_validate(policy).replace(errors={}) == Policy()
    assert Config.model_validate(config).tenant("acme").quota == 500 * 10**9
    text = (DOCS / "operations.md").read_text()
    assert [name for name in Settings.model_fields if f"`RUSHES_{name.upper()}`" not in text] == []
