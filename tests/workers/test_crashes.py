"""Real processes, really killed."""

import json
import signal
import time

import psutil
import pytest

from tests.support import clips, judge
from tests.support.processes import encoders, gone
from tests.support.stack import eventually
from tests.support.tools import tool
from workers.devserver import dev_server
from workers.toolchain import TEMPORAL


def logged(process):
    return [json.loads(line) for line in process.log.read_text().splitlines()]


@pytest.fixture
def profile(tmp_path):
    path = tmp_path / "profile.yaml"
    path.write_text("video: {rungs: [180, 90], segment_seconds: 2, chunk_seconds: 2, preset: slow}")
    return path


async def test_workers_on_s3_share_no_disk_and_outlast_a_kill(rushes, s3, make, profile, tmp_path):
    source = make("jobs.mp4", clips.numbered(30, 24), clips.tone(24), clips.X264, "-g 30")
    bucket = s3.bucket()
    s3.client.put_object(Bucket=bucket, Key="inbox/jobs.mp4", Body=source.read_bytes())
    (tmp_path / "policy.yaml").write_text("heartbeat_seconds: 4")
    rushes.environment |= {
        "RUSHES_PRIVATE_STORE": f"s3://{bucket}/private",
        "RUSHES_PUBLIC_STORE": f"s3://{bucket}/public",
        "RUSHES_ALLOW_S3_PREFIXES": f"s3://{bucket}/inbox",
        "RUSHES_POLICY": str(tmp_path / "policy.yaml"),
    }
    address = rushes.up("--no-workers").stack["temporal_address"]

    def host(name, queue):
        return rushes.start("worker", "--queue", queue, RUSHES_HOME=str(tmp_path / name), TEMPORAL_ADDRESS=address)

    control, io, first = rushes.start("worker", "--queue", "control"), host("io", "io"), host("first", "cpu")
    asset = rushes.json("submit", f"s3://{bucket}/inbox/jobs.mp4", "--profile", profile)

    def chunks(worker):
        return [line["task"] for line in logged(worker) if line["event"] == "done" and "chunk" in line.get("task", "")]

    await eventually(lambda: len(chunks(first)) >= 3)
    deadline = time.monotonic() + 30
    while not (running := encoders(psutil.Process(first.pid))):
        assert time.monotonic() < deadline
    running[0].send_signal(signal.SIGSTOP)  # it can then end only by being killed with its worker
    first.kill()
    await eventually(lambda: gone(running[0]), 5)
    second = host("second", "cpu")

    rushes.run("status", asset["id"], "--wait", "in_review")
    rushes.run("approve", asset["id"])
    asset = rushes.json("status", asset["id"], "--wait", "published")

    base = asset["outputs"]["poster"].removesuffix("poster.jpg")
    for rung in ("180p", "90p"):
        assert judge.frame_numbers(f"{base}{rung}/index.m3u8") == list(range(720))
    assert len(chunks(second)) <= 12 - 3 + 1  # one may have finished without Temporal hearing of it
    assert max(line.get("attempt", 0) for line in logged(second)) == 2
    assert {line["asset"] for line in logged(second) if line["event"] == "done"} == {asset["id"]}
    assert [line["state"] for line in logged(control) if line["event"] == "state"].count("published") == 1
    assert [line.get("activity") for line in logged(io)].count("switch") == 1
    assert not [path for name in ("io", "second") for path in (tmp_path / name).rglob("*") if path.is_file()]

    def head(name):
        reply = s3.client.head_object(Bucket=bucket, Key=f"public/{asset['id']}/{name}")
        return reply["ContentType"], reply["CacheControl"]

    assert head("master.m3u8") == ("application/vnd.apple.mpegurl", "public, max-age=10")
    assert head(f"{asset['revision']}/90p/1.m4s") == ("video/iso.segment", "public, max-age=31536000, immutable")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
async def test_a_review_survives_a_restart_of_the_stack(rushes, clip, how):
    stack = rushes.up()
    asset = rushes.json("submit", clip)
    revision = rushes.json("status", asset["id"], "--wait", "in_review")["revision"]
    children = psutil.Process(stack.pid).children(recursive=True)
    stack.send_signal(how)
    assert stack.wait(30) == (0 if how == signal.SIGTERM else -9)
    await eventually(lambda: all(map(gone, children)), 5)

    stack = rushes.up()
    rushes.run("approve", asset["id"], "--revision", revision)
    asset = rushes.json("status", asset["id"], "--wait", "published")
    assert judge.frame_numbers(asset["outputs"]["hls"]) == list(range(60))
    assert {path.name for path in (rushes.home / "public" / asset["id"]).iterdir() if path.is_dir()} == {revision}
    assert [line["state"] for line in logged(stack) if line["event"] == "state"] == ["publishing", "published"]


async def test_temporal_is_started_again_if_it_dies_before_it_answers(tmp_path):
    with dev_server(tool(TEMPORAL), tmp_path, lasting=False) as server:
        server.process.kill()
        server.process.wait()
        assert await (await server.connect()).service_client.check_health()
