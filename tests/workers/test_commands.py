import hashlib
import json
import os
import pty
import subprocess
import urllib.request

import pytest

from tests.support import judge
from tests.support.rushes_command import RUSHES
from workers.out_folder import replacing


def test_run_publishes_a_file_of_any_name(rushes, clip, tmp_path):
    source = tmp_path / os.fsdecode(b"-i 'a' \"b\" $(c) %d [x];\n\xc3\xa9\xff:concat.txt")
    source.write_bytes(clip.read_bytes())
    checksum = hashlib.sha256(clip.read_bytes()).hexdigest().upper()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/mine.txt").touch()
    with replacing(tmp_path / "out", ["earlier.mp3"], None):
        (tmp_path / "out/earlier.mp3").touch()
    asset = rushes.json("run", source, "--approve", "--out", tmp_path / "out", "--sha256", checksum)
    assert (tmp_path / "out/mine.txt").exists() and not (tmp_path / "out/earlier.mp3").exists()
    assert (asset["state"], asset["progress"], asset["error"]) == ("published", 1, None)
    assert asset["outputs"]["hls"] == (tmp_path / "out/master.m3u8").as_uri()
    for name in ("master.m3u8", "manifest.mpd"):
        assert judge.frame_numbers(tmp_path / "out" / name) == list(range(60))
    assert (tmp_path / "out/poster.jpg").exists() and (tmp_path / "out/storyboard.vtt").exists()
    assert [path for path in rushes.home.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("words", "stdin", "status", "state"),
    [
        (["--reject", "blurry"], "", 3, "rejected"),
        ([], "y\n", 0, "published"),
        ([], "", 3, "rejected"),
        (["--approve", "--sha256", "0" * 64], "", 1, "suspended"),
    ],
)
def test_run_publishes_only_on_approval(rushes, clip, tmp_path, words, stdin, status, state):
    asset = rushes.json("run", clip, "--out", tmp_path / "out", *words, stdin=stdin, status=status)
    assert asset["state"] == state
    assert (tmp_path / "out").exists() == (state == "published")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--approve", "--reject", "why"], "either --approve"),
        (["--sha256", "abc"], "sha256"),
        (["--profile", "nope"], "There is no profile 'nope'"),
        (["--profile", "missing.yaml"], "No such file"),
    ],
)
def test_run_names_a_usage_error(rushes, clip, words, cause):
    assert cause in rushes.run("run", clip, *words, status=2).stderr


def test_a_terminal_gets_a_progress_bar(rushes, clip, tmp_path):
    ours, theirs = pty.openpty()
    words = [RUSHES, "run", clip, "--approve", "--out", tmp_path / "out"]
    with subprocess.Popen(words, env=rushes.environment | {"TERM": "xterm"}, stderr=theirs, stdout=theirs):
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError):  # at the end of a terminal's output
            while True:
                screen += os.read(ours, 4096)
    assert "transcoding" in screen.decode() and "━━━" in screen.decode()


def test_the_client_commands_on_a_running_stack(rushes, clip, tmp_path):
    assert "rushes up" in rushes.run("list", status=1).stderr
    stack = rushes.up().stack
    assert "already runs" in rushes.run("up", "--port", 0, status=1).stderr
    assert b"<html" in urllib.request.urlopen(stack["temporal_ui"]).read()
    assert rushes.home.joinpath("stack.json").stat().st_mode & 0o077 == 0

    first, second = rushes.json("submit", clip, clip, "--priority", 1, "--title", "A \x1b[2J title")
    wrong = rushes.json("submit", clip, "--md5", "0" * 32)
    for asset in (first, second):
        assert "preview" in rushes.run("status", asset["id"], "--wait", "in_review").stdout
    assert rushes.json("reject", first["id"], "--reason", "dull")["state"] == "rejected"
    assert rushes.json("approve", first["id"], status=1)["error"]["code"] == "wrong_state"
    assert rushes.json("cancel", second["id"])["state"] == "cancelled"
    assert rushes.json("status", wrong["id"], "--wait", "in_review", status=1)["state"] == "suspended"
    rushes.run("retry", wrong["id"], "--md5", hashlib.md5(clip.read_bytes()).hexdigest())
    rushes.run("status", wrong["id"], "--wait", "in_review")
    assert [asset["state"] for asset in rushes.json("list")] == ["in_review", "cancelled", "rejected"]
    assert "\x1b" not in rushes.run("list", "--state", "rejected").stdout
    assert {check["status"] for check in rushes.json("doctor")["checks"]} <= {"ok", "note"}

    # A gateway of its own, and a client that has only the URL and a token.
    token = rushes.json("keys", "create", "--role", "review")["token"]
    url = json.loads(rushes.start("gateway", "--port", 0, "--json").stdout.readline())["url"]
    elsewhere = {"RUSHES_HOME": str(tmp_path / "elsewhere"), "RUSHES_URL": url}
    assert rushes.json("list", status=1, RUSHES_TOKEN="guess", **elsewhere)["error"]["code"] == "unauthenticated"
    assert rushes.json("approve", wrong["id"], RUSHES_TOKEN=token, **elsewhere)["state"] == "publishing"


def test_doctor_names_what_is_wrong(rushes, tmp_path):
    (tmp_path / "policy.yaml").write_text("review: {expire: 3}")
    report = rushes.json("doctor", status=1, RUSHES_FFMPEG="/bin/true", RUSHES_POLICY=str(tmp_path / "policy.yaml"))
    failed = {check["check"]: check["detail"] for check in report["checks"] if check["status"] == "failed"}
    assert "is not ffmpeg 9" in failed["ffmpeg"]
    assert "review.expire" in failed["config"]
