"""The examples in the docs, run as they stand, and the commands, on the stack that `rushes up` gives."""

import asyncio
import json
import os
import re
import shutil
import sys
from importlib.metadata import version

import pytest
import yaml
from typer.testing import CliRunner

from rushes.model.config import Config
from rushes.model.policy import Policy
from rushes.settings import Settings
from tests.support.manual import DOCS, arguments, examples, search_path, shell
from tests.support.stack import Processes, program
from tests.support.tools import CURL, GRPCURL, JQ, tool
from workers import toolchain
from workers.main import app


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    rushes = Processes(tmp_path_factory.mktemp("docs") / "home")
    rushes.stack = rushes.up().stack
    yield rushes
    rushes.close()


async def test_the_api_examples_work(up, clip, tmp_path):
    shutil.copy(clip, tmp_path / "talk.mp4")
    environment = os.environ | {
        "PATH": search_path(tool(GRPCURL), tool(CURL)),
        "RUSHES_URL": up.stack["url"],
        "RUSHES_GRPC": up.stack["grpc_address"],
        "RUSHES_TOKEN": up.run("keys", "create", "--role", "admin").stdout.strip(),
    }
    (curl, grpcurl), [python] = examples("api.md", "sh"), examples("api.md", "python")
    for words in (("sh", "-ec", curl), (sys.executable, "-c", python)):
        assert (await program(*words, env=environment, cwd=tmp_path)).endswith("/master.m3u8\n")
    assert len(json.loads(await program("sh", "-ec", grpcurl, env=environment))["assets"]) == 2


@pytest.fixture
def cli(up, monkeypatch):
    """The command in this process, which spares its start-up."""
    monkeypatch.setenv("RUSHES_HOME", str(up.home))

    async def run(*words, stdin=None, status=0):
        done = await asyncio.to_thread(CliRunner().invoke, app, [*map(str, words), "--json"], stdin)
        assert done.exit_code == status, (done.output, done.exception)
        return json.loads(done.stdout)

    return run


async def test_a_talk_with_subtitles_is_replayed_while_it_waits_and_approved_by_a_signal(up, cli, clip, tmp_path):
    shutil.copy(clip, tmp_path / "talk.mp4")
    (tmp_path / "talk.en.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHi\n")
    (tmp_path / "talk.pt-BR.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nOi\n")
    path = search_path(tool(JQ), tool(toolchain.TEMPORAL))
    environment = up.environment | {"PATH": path, "TEMPORAL_ADDRESS": up.stack["temporal_address"]}

    async def run(page, **placeholders):
        return await program("sh", "-ec", *shell(page, **placeholders), env=environment, cwd=tmp_path)

    asset = await cli("status", (await run("profiles.md")).split()[1], "--wait", "in_review")
    assert asset["facts"]["subtitle_tracks"] == ["en", "pt-BR"]
    assert [each["id"] for each in await cli("list", "--search", "TALK", "--state", "in_review")] == [asset["id"]]
    assert await cli("list", "--search", "walk") == []
    assert re.search(r"^([1-9]\d*) of \1 runs fit", await run("replay.md"), re.MULTILINE)
    await run("architecture.md", ID=asset["id"], REVISION=asset["revision"])
    assert (await cli("status", asset["id"], "--wait", "published"))["decision"]["actor"] == "temporal-operator"


async def test_a_count_is_held_and_let_go_under_the_scaling_pages_rules(cli, monkeypatch, tmp_path):
    (tmp_path / "rushes.yaml").write_text(*examples("scaling.md", "yaml"))
    monkeypatch.setenv("RUSHES_CONFIG", str(tmp_path / "rushes.yaml"))
    for line, workers in zip(shell("scaling.md", 1), ([6], []), strict=True):
        await cli(*arguments(line))
        assert [each["override"]["workers"] for each in (await cli("fleet"))["queues"] if each["override"]] == workers


async def test_a_folder_is_submitted_once_approved_at_once_changed_and_taken_down(cli, clip, tmp_path):
    (folder := tmp_path / "day 1").mkdir()
    for name in ("a.mp4", "b.mp4", ".hidden.mp4"):
        shutil.copy(clip, folder / name)
    (folder / "b.mp4.md5").write_text("0" * 32)
    (folder / "a.sv.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHej\n", "utf-8-sig", newline="\r\n")
    good, bad = [asset["id"] for asset in await cli("submit", folder, "--meta", "day=1")]
    assert [asset["id"] for asset in await cli("submit", folder, "--meta", "day=1")] == [good, bad]
    assert await cli("submit", folder, "--meta", "day=2", status=1) == []
    assert (await cli("batch", "status", "day 1", "--wait"))["states"] == {"in_review": 1, "suspended": 1}
    assert (await cli("status", good))["facts"]["subtitle_tracks"] == ["sv"]
    seen = json.dumps(await cli("list", "--batch", "day 1", "--state", "in_review"))
    assert (await cli("batch", "approve", "day 1", "-", stdin=seen))[0]["state"] == "publishing"
    assert (await cli("batch", "retry", "--error", "checksum_mismatch", "--since", "2000-01-01"))[0]["asset_id"] == bad
    assert (await cli("update", good, "--priority", 1))["metadata"] == {"day": "1"}
    await cli("status", good, "--wait", "published")
    (tmp_path / "a.en.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHi\n")
    (tmp_path / "a.jpg").write_bytes(b"\xff\xd8\xff")
    for name, word in (
        ("caption", tmp_path / "a.en.srt"),
        ("poster", tmp_path / "a.jpg"),
        ("reencode", "--profile=music"),
    ):
        assert (await cli(name, good, word))["state"] == "transcoding"
    assert (await cli("withdraw", good))["state"] == "withdrawn"
    assert await cli("delete", good) == {"id": good, "deleted": True}


async def test_the_commands_for_keys_usage_and_webhooks(cli, monkeypatch):
    key = await cli("keys", "create", "--role", "admin", "--tenant", "acme")
    monkeypatch.setenv("RUSHES_TOKEN", key["token"])
    assert (await cli("usage"))["tenant"] == "acme"
    hook = await cli("webhooks", "add", "https://example.invalid")  # this tenant has no asset to report
    assert await cli("webhooks", "list") == [hook | {"secret": None}]
    assert await cli("webhooks", "deliveries", hook["id"]) == []
    await cli("webhooks", "remove", hook["id"])
    assert (revoked := await cli("keys", "revoke", key["id"]))["revoked_at"]
    assert await cli("keys", "list", "--tenant", "acme") == [revoked]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--version", version("rushes")),
        ("policy --profile musik", "There is no profile 'musik'"),
        ("submit rtmp://localhost/live", "rushes record"),
        ("submit ftp://localhost/a.mp4", "starts with http://"),
    ],
)
def test_a_newcomer_is_told(cli, line, said):
    assert said in CliRunner().invoke(app, line).output


def test_the_review_and_publishing_pages_have_the_defaults_and_valid_files():
    policy, config = map(yaml.safe_load, examples("review.md", "yaml"))
    assert policy == Policy().model_dump(include={"review", "publish", "retention"})
    assert Config.model_validate(config).policy(Policy(), "acme", "music").review.approvers == 1
    assert Config.model_validate(yaml.safe_load(*examples("publishing.md", "yaml"))).stores["default"].mirrors


def test_the_operations_page_has_every_setting_and_valid_files():
    policy, config = map(yaml.safe_load, examples("operations.md", "yaml"))
    assert Policy.model_validate(policy).replace(errors={}) == Policy()
    assert Config.model_validate(config).tenant("acme").quota == 500 * 10**9
    with pytest.raises(ValueError, match=r"watches\.a\.tenant"):
        Config.model_validate({"watches": {"a": {"location": "drop", "tenant": "Acme Inc"}}})
    text = (DOCS / "operations.md").read_text()
    assert [name for name in Settings.model_fields if f"`RUSHES_{name.upper()}`" not in text] == []
