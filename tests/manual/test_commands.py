"""The examples in the docs, run as they stand, and the commands, on the stack that `rushes up` gives."""

import json
import os
import re
import shlex
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from aiohttp import web
from typer.testing import CliRunner

from rushes.client import AsyncClient
from rushes.model.state import BUSY
from tests.support import clips, judge
from tests.support.command import invoke
from tests.support.manual import ROOT, arguments, example, search_path
from tests.support.rushes_command import Processes
from tests.support.servers import web_server
from tests.support.stack import eventually, program
from tests.support.tools import CURL, GRPCURL, JQ, SQLITE, tool
from workers import toolchain
from workers.main import app


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    rushes = Processes(tmp_path_factory.mktemp("docs") / "home", RUSHES_ALLOW_NETWORKS="127.0.0.1/32")
    rushes.environment["PATH"] = search_path(*map(tool, (GRPCURL, CURL, JQ, SQLITE, toolchain.TEMPORAL)))
    _, starting = example("README.md", "rushes up").splitlines()
    rushes.stack = rushes.up(*arguments(starting)[1:]).stack
    yield rushes
    rushes.close()


@pytest.fixture
def sh(up, tmp_path):
    async def run(script, **environment):
        return await program("sh", "-ec", script, env=up.environment | environment, cwd=tmp_path)

    return run


@pytest.fixture
def cli(up, monkeypatch):
    """The command in this process, which spares its start-up."""
    monkeypatch.setenv("RUSHES_HOME", str(up.home))

    async def run(*words, **options):
        return json.loads((await invoke(*words, "--json", **options)).stdout)

    return run


async def test_the_demo_publishes_what_it_says_to_watch(rushes, tmp_path):
    (profiles := rushes.home / "profiles").mkdir(parents=True)
    (profiles / "default.yaml").write_text("video: {rungs: [90]}")  # the whole ladder would only take longer
    demo, _ = example("README.md", "make demo").splitlines()
    installed = "--old-file=.venv/.ready", f"BIN={Path(sys.executable).parent}"
    environment = rushes.environment | {"OUT": str(tmp_path / "out")}
    said = await program(*shlex.split(demo, comments=True), *installed, env=environment, cwd=ROOT)
    player, stream = shlex.split(re.search("Watch it:\n(.*)", said)[1])
    assert os.access(player, os.X_OK)
    assert len(judge.pictures(stream, 2, 2)[1]) == 360


async def test_the_readme_takes_a_clip_to_a_stream(sh, clip, tmp_path):
    shutil.copy(clip, tmp_path / "clip.mov")
    submit, _ = example("README.md", "rushes submit").split("\n", 1)
    asset_id = (await sh(submit)).split()[1]
    _, rest = example("README.md", "rushes submit", ID=asset_id).split("\n", 1)
    stream = re.search(r"^hls +(.*)", await sh(rest), re.MULTILINE)[1]
    assert judge.frame_numbers(stream) == list(range(60))


async def test_the_api_examples_work(up, sh, cli, clip, tmp_path):
    shutil.copy(clip, tmp_path / "talk.mp4")
    token = (await cli("keys", "create", "--role", "admin", "--tenant", "api"))["token"]
    reach = {"RUSHES_URL": up.stack["url"], "RUSHES_GRPC": up.stack["grpc_address"], "RUSHES_TOKEN": token}
    shown, messages = json.loads(example("api.md", '"type": "asset.')), []

    async def receive(request):
        messages.append(await request.json())
        return web.Response()

    async with web_server(receive) as url, AsyncClient(up.stack["url"], token) as client:
        await client.create_webhook(url)
        for script in (example("api.md", "curl -sS"), shlex.join(["python", "-c", example("api.md", "import Client")])):
            assert (await sh(script, **reach)).endswith("/master.m3u8\n")
        assert len(json.loads(await sh(example("api.md", "grpcurl"), **reach))["assets"]) == 2
        wanted = shown["type"], shown["data"]["external_id"]
        [sent] = await eventually(lambda: [m for m in messages if (m["type"], m["data"]["external_id"]) == wanted][:1])
    assert sent.keys() == shown.keys() and sent["data"].keys() >= shown["data"].keys()


async def test_a_talk_with_subtitles_is_replayed_while_it_waits_and_approved_by_a_signal(up, sh, cli, clip, tmp_path):
    shutil.copy(clip, tmp_path / "talk.mp4")
    (tmp_path / "talk.en.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHi\n")
    (tmp_path / "talk.pt-BR.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nOi\n")
    asset = await cli("status", (await sh(example("profiles.md", "--subtitles"))).split()[1], "--wait", "in_review")
    assert asset["facts"]["subtitle_tracks"] == ["en", "pt-BR"]
    assert [each["id"] for each in await cli("list", "--search", "TALK", "--state", "in_review")] == [asset["id"]]
    assert await cli("list", "--search", "walk") == []
    assert re.search(r"^([1-9]\d*) of \1 runs fit", await sh(example("replay.md", "xargs")), re.MULTILINE)
    signal = example("architecture.md", "workflow signal", ID=asset["id"], REVISION=asset["revision"])
    await sh(signal, TEMPORAL_ADDRESS=up.stack["temporal_address"])
    assert (await cli("status", asset["id"], "--wait", "published"))["decision"]["actor"] == "temporal-operator"


async def test_the_first_flow_asks_for_a_second_approver_of_a_black_title(cli, make, tmp_path):
    (flow := tmp_path / "second-review.yaml").write_text(example("flows.md", "steps:"), "utf-8-sig", newline="\r\n")
    black = make("black.mp4", clips.pattern(more=",drawbox=c=black:t=fill"), clips.X264)
    asset = await cli("submit", black, "--wait", "in_review")
    await cli("flow", "check", flow, "--hook", "before_review")
    assert "black" in (await cli("flow", "run", flow, "--asset", asset["id"]))["verdicts"]["second_review"]


async def test_a_backup_of_one_machine_is_restored(up, sh, cli, rushes, clip):
    live, waiting = [await cli("submit", clip, "--wait", "in_review") for _ in range(2)]
    await cli("approve", live["id"])
    await cli("status", live["id"], "--wait", "published")

    async def quiet():  # cp fails if a file is swept under it
        return not any(each["tidying"] or each["state"] in BUSY for each in await cli("list"))

    await eventually(quiet)
    await sh(example("operations.md", "sqlite3"))
    await cli("withdraw", live["id"])
    await cli("reject", waiting["id"], "--reason", "after the backup")

    rushes.home.mkdir()
    *restoring, starting = example("operations.md", "cp -a backup").splitlines()
    await sh("\n".join(restoring), RUSHES_HOME=str(rushes.home))
    stack = rushes.up(*arguments(starting)[1:]).stack
    async with AsyncClient(stack["url"], up.stack["token"]) as client:
        await client.approve(waiting["id"], waiting["revision"])
        for asset in (live, waiting):
            published = await client.wait(asset["id"], "published")
            assert judge.frame_numbers(published.outputs["hls"]) == list(range(60))


async def test_a_count_is_held_and_let_go_under_the_scaling_pages_rules(cli, monkeypatch, tmp_path):
    (tmp_path / "rushes.yaml").write_text(example("scaling.md", "scaling:"))
    monkeypatch.setenv("RUSHES_CONFIG", str(tmp_path / "rushes.yaml"))
    for line, workers in zip(example("scaling.md", "rushes scale").splitlines(), ([6], []), strict=True):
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
    assert (await cli("batch", "approve", "day 1", "-", input=seen))[0]["state"] == "publishing"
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
