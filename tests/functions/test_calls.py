"""Functions on a running stack: through the API, on assets, and in a worker that is killed."""

import asyncio
import base64
import json
import wave
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy
import pytest
import yaml

from rushes.client import AsyncClient
from rushes.model.errors import Code, RushesError
from rushes.model.function import Finding, Signature, Subject
from rushes.model.state import State
from rushes.storage import findings, layout
from rushes.storage.folder import FolderStore
from tests.support import clips
from tests.support.command import invoke
from tests.support.processes import gone
from tests.support.stack import eventually, program, refusal, running_stack
from tests.support.tools import GRPCURL, ffmpeg, tool
from workers.functions import serve_functions

SAMPLES = Path(__file__).with_name("samples.py")
FUNCTIONS = {
    "area": {"python": f"{SAMPLES}:area"},
    "area@2": {"python": f"{SAMPLES}:area_again"},
    "look": {"python": f"{SAMPLES}:look"},
    "slow": {"command": ["sh", "-c", "sleep 600"]},
    "metered": {"command": ["sh", "-c", 'date +"{\\"output\\": %s.%N}"'], "rate_limit": 4, "slots": 8},
    "broken": {"python": "absent.py:f"},
}


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "rushes.yaml").write_text(yaml.safe_dump({"functions": FUNCTIONS}))
    async with running_stack(home, config=home / "rushes.yaml") as running:

        async def served():
            return sum(each.workers for each in await running.client.functions() if each.queue != "cpu") == 5

        await eventually(served)
        yield running


async def grpc(stack, method, **message):
    words = ["-plaintext", "-H", f"authorization: Bearer {stack.token}", "-d", json.dumps(message)]
    return json.loads(await program(tool(GRPCURL), *words, stack.grpc_address, f"rushes.v1.AssetService/{method}"))


async def test_versions_are_listed_with_their_schemas_and_called_apart(stack):
    listed = {str(each.id): each for each in await stack.client.functions()}
    assert (listed["area@1"].description, listed["area@1"].queue) == ("Multiply the sides.", "fn-area@1")
    assert listed["area@2"].input_schema["required"] == ["side"]
    assert (listed["metered@1"].rate_limit, listed["analyze@1"].workers) == (4, 1)
    assert "broken@1" not in listed
    first = await stack.client.call("area", {"box": {"width": 3}})
    assert (first.output, first.log) == ("6 px", ("measuring 3",))
    assert (await stack.client.call("area@2", {"side": 3})).output == 9


@pytest.mark.parametrize(
    ("function", "options", "code", "said"),
    [
        ("area@3", {}, Code.UNKNOWN_FUNCTION, "There is area@1, area@2."),
        ("/bin/true", {}, Code.NOT_FOUND, "Not Found"),
        ("sh -c true", {}, Code.INVALID_REQUEST, "function"),
        ("area", {"input": {"box": {"width": "3"}}}, Code.BAD_INPUT, "input.box.width"),
        ("area@2", {"input": {"side": 1, "command": ["true"]}}, Code.BAD_INPUT, "command"),
        ("slow", {"input": {"a": "x" * 300_000}}, Code.OVER_LIMIT, "256 KiB"),
        ("slow", {"input": json.loads('{"a":' * 99 + "1" + "}" * 99), "timeout_seconds": 1}, Code.OVER_LIMIT, "nested"),
        ("slow", {"timeout_seconds": 0.3}, Code.TIMED_OUT, "0.3 s"),
        ("analyze", {}, Code.BAD_INPUT, "without an asset"),
        ("analyze", {"asset_id": "none"}, Code.NOT_FOUND, "no such asset"),
        ("label", {}, Code.UNKNOWN_FUNCTION, "models.labels"),
    ],
)
async def test_a_call_that_cannot_work_says_why(stack, function, options, code, said):
    with pytest.raises(RushesError, match=said) as caught:
        await stack.client.call(function, **options)
    assert caught.value.code == code


async def test_a_function_with_no_worker_stays_listed_and_a_call_says_what_to_start(stack):
    await stack.service.functions.announce(Signature(name="asleep", queue="fn-asleep@1"))
    assert [each.workers for each in await stack.client.functions() if each.name == "asleep"] == [0]
    with pytest.raises(RushesError, match="rushes worker --queue fn-asleep@1"):
        await stack.client.call("asleep")


async def test_the_rate_limit_is_the_queues(stack):
    outcomes = await asyncio.gather(*(stack.client.call("metered") for _ in range(10)))
    times = [each.output for each in outcomes]
    assert max(times) - min(times) > 1.2  # ten at four a second, after a burst of four


async def test_a_function_reads_the_media_and_only_reviewers_see_what_it_made(stack, make, tmp_path):
    source = make("a.mp4", clips.numbered(30, 3), clips.beeping(3), clips.X264)
    asset = await stack.in_review(source, profile={"trim": {"start": 0.5}})
    outcome = await stack.client.call("look", {"keep": str(tmp_path)}, asset.id)
    assert (outcome.output, outcome.files) == (sha256(source.read_bytes()).hexdigest(), ("page.html",))

    def number(path):
        bars = ffmpeg("-i", path, "-vf", "scale=16:1:flags=area", "-pix_fmt", "gray", "-f", "rawvideo", "-")
        return sum((level > 128) << bit for bit, level in enumerate(bars))

    assert {float(path.stem): number(path) for path in tmp_path.glob("*.jpg")} == {n / 2: 15 + 15 * n for n in range(5)}
    with wave.open(str(tmp_path / "sound.wav")) as sound:
        samples = numpy.frombuffer(sound.readframes(10**6), "<i2")
    assert len(samples) == 20_000 and abs(numpy.argmax(samples > 8000) - 4000) < 40

    await stack.client.call("look", {"keep": str(tmp_path)}, asset.id)
    found = await stack.client.findings(asset.id)
    assert [(each.kind, each.start, each.function) for each in found.findings] == [
        ("seen", None, "look@1"),
        ("spot", 0.25, "look@1"),
    ]
    page = await stack.http("GET", f"/v1/assets/{asset.id}/files/page.html")
    assert (page.body, page.content_type) == (b"<script>alert(1)</script>", "application/octet-stream")
    assert await refusal(stack.client.function_file(asset.id, "other")) == Code.NOT_FOUND
    for roles, tenant, code in (("submit", "default", Code.FORBIDDEN), ("admin", "other", Code.NOT_FOUND)):
        async with AsyncClient(stack.url, await stack.key(roles, tenant=tenant)) as client:
            assert await refusal(client.findings(asset.id)) == code
            assert await refusal(client.function_file(asset.id, "page.html")) == code
            assert await refusal(client.call("analyze", asset_id=asset.id)) == code

    assert (await grpc(stack, "CallFunction", function="area@2", input={"side": 4}))["output"] == 16
    assert "side" in json.dumps(await grpc(stack, "ListFunctions"))
    assert (await grpc(stack, "ListFindings", asset_id=asset.id))["findings"][1]["end"] == 0.75
    assert (
        base64.b64decode((await grpc(stack, "GetFunctionFile", asset_id=asset.id, name="page.html"))["data"])
        == page.body
    )

    await stack.client.approve(asset.id, asset.revision)
    await stack.reach(asset, State.PUBLISHED)
    assert not [key for key in await stack.public_keys(asset) if "page" in key]
    await stack.client.reencode(asset.id, {"trim": {"start": 1}})
    assert [(each.start, each.end) for each in (await stack.client.findings(asset.id)).findings][1] == (0, 0.25)
    await stack.client.delete(asset.id)
    assert await stack.service.stores.private.list(layout.asset(asset.id)) == []


async def test_a_worker_that_is_killed_takes_its_programs_and_their_children(stack, rushes, tmp_path):
    (config := tmp_path / "c.yaml").write_text(yaml.safe_dump({"functions": {"act": {"python": f"{SAMPLES}:act"}}}))
    reach = {"TEMPORAL_ADDRESS": stack.temporal_address, "RUSHES_PRIVATE_STORE": str(stack.settings.home / "private")}
    worker = rushes.start("worker", "--queue", "fn-act", RUSHES_CONFIG=str(config), **reach)

    async def served():
        return [each for each in await stack.client.functions() if each.name == "act" and each.workers]

    await eventually(served)
    pids = tmp_path / "pids"
    calling = asyncio.ensure_future(stack.client.call("act", {"what": "hang", "path": str(pids)}))
    await eventually(lambda: pids.exists() and pids.read_text())
    assert not any(map(gone, pids.read_text().split()))
    worker.kill()
    await eventually(lambda: all(map(gone, pids.read_text().split())), 10)
    async for run in stack.temporal.list_workflows("WorkflowType = 'Call' AND ExecutionStatus = 'Running'"):
        await stack.temporal.get_workflow_handle(run.id).terminate()  # sooner than its heartbeats are missed
    await refusal(calling)


async def test_findings_come_in_pages_that_fit_a_grpc_message_and_outlast_a_change(stack):
    async def keep(step, found):
        await findings.keep(stack.service.stores.private, Subject(id=asset.id), step, "", found, None)

    async def page(**params):
        reply = await stack.http("GET", f"/v1/assets/{asset.id}/findings", params=params)
        return json.loads(reply.body)

    asset = await stack.submit(1)
    for step in "ab":  # 4.8 MB, with many at each time
        await keep(step, [Finding(kind="k", message="🎬" * 1000, start=n // 100, score=n) for n in range(600)])
    await stack.service.stores.private.put(f"{layout.function_files(asset.id, 1)}/made.txt", b"x")
    expected = [(step, n) for start in range(0, 600, 100) for step in "ab" for n in range(start, start + 100)]
    found = await stack.client.findings(asset.id)
    assert [(each.step, each.score) for each in found.findings] == expected
    assert (found.files, found.cursor) == ({"made.txt": 1}, None)
    environment = {"RUSHES_HOME": str(stack.settings.home), "RUSHES_URL": stack.url, "RUSHES_TOKEN": stack.token}
    shown = json.loads((await invoke("findings", asset.id, "--limit", 3, "--json", env=environment)).stdout)
    assert [each["score"] for each in shown["findings"]] == [0, 1, 2]

    first = await grpc(stack, "ListFindings", asset_id=asset.id, limit=10_000)
    rest = await grpc(stack, "ListFindings", asset_id=asset.id, limit=10_000, cursor=first["cursor"])
    assert [(each["step"], each["score"]) for each in first["findings"] + rest["findings"]] == expected
    assert "cursor" not in rest

    cursor = (await page(limit=150))["cursor"]
    await keep("a", [])
    del stack.service._finding_pages  # as if another replica answered
    assert [(each["step"], each["score"]) for each in (await page(limit=1, cursor=cursor))["findings"]] == [("b", 50)]
    for wrong in ({"cursor": "é"}, {"cursor": "e30"}, {"limit": 0}):
        assert (await page(**wrong))["code"] == "invalid_request"


async def test_a_worker_that_starts_while_the_store_is_away_serves_once_it_is_back(stack, tmp_path):
    (config := tmp_path / "c.yaml").write_text(yaml.safe_dump({"functions": {"late": {"command": ["echo", "{}"]}}}))
    settings, stop, tried = stack.settings.model_copy(update={"config": config}), asyncio.Event(), asyncio.Event()

    class Away(FolderStore):
        async def put(self, *arguments):
            if not tried.is_set():
                tried.set()
                raise RushesError(Code.STORAGE_ERROR)
            await super().put(*arguments)

    async def listed():
        assert not serving.done()
        return [each for each in await stack.client.functions() if each.name == "late" and each.workers]

    stores = replace(stack.service.stores, private=Away(stack.service.stores.private.root))
    serving = asyncio.create_task(serve_functions(settings, stack.temporal, stores, ["fn-late"], stop))
    try:
        await eventually(listed)
        assert tried.is_set() and (await stack.client.call("late")).output is None
    finally:
        stop.set()
        await serving
