import base64
import json
import os
import shutil
from pathlib import Path

from rushes.gateway import rpc
from tests.support.manual import example, search_path
from tests.support.stack import eventually, program
from tests.support.tools import BUF, GRPCURL, tool

PROTO = Path(rpc.__file__).with_name("proto")


async def test_the_proto_passes_buf_lint_and_the_generated_code_is_current(tmp_path):
    await program(tool(BUF), "lint", cwd=PROTO)
    shutil.copytree(PROTO, tmp_path, ignore=shutil.ignore_patterns("*_pb2.py"), dirs_exist_ok=True)
    environment = os.environ | {"PATH": search_path()}
    await program("sh", "-ec", example("CONTRIBUTING.md", "protoc"), env=environment, cwd=tmp_path)
    assert (tmp_path / "rushes/v1/assets_pb2.py").read_text() == (PROTO / "rushes/v1/assets_pb2.py").read_text()


async def test_grpcurl_takes_an_asset_through_its_life_by_reflection(stack, clip):
    async def call(method, *messages, token=stack.token, status=0):
        words = ["-plaintext", "-H", f"authorization: Bearer {token}", "-H", "rushes-on-behalf-of: editor", "-d", "@"]
        name = method if "/" in method else f"rushes.v1.AssetService/{method}"
        text = await program(
            tool(GRPCURL), *words, stack.grpc_address, name, input="".join(map(json.dumps, messages)), status=status
        )
        return text if status else json.loads("[" + text.replace("}\n{", "},{") + "]")[-1]

    assert await call("grpc.health.v1.Health/Check", {}) == {"status": "SERVING"}
    assert "Unauthenticated" in await call("GetUsage", {}, token="guess", status=80)
    assert "priority" in await call("CreateAsset", {"size": 1, "priority": 9}, status=67)
    data = clip.read_bytes()
    request = {
        "size": len(data),
        "inline_profile": {"video": {"rungs": [90]}},
        "metadata": {"a": "b"},
        "batch": "g",
        "idempotency_key": "k",
    }
    asset = (await call("CreateAsset", request))["asset"]
    assert (await call("CreateAsset", request))["asset"]["id"] == asset["id"]
    one, pieces = {"asset_id": asset["id"]}, [base64.b64encode(p).decode() for p in (data[:10], data[10:99], data[99:])]
    await call("Upload", one | {"data": pieces[0]})
    assert (await call("GetUpload", one))["offset"] == "10"
    await call("Upload", one | {"offset": 10, "data": pieces[1]}, {"data": pieces[2]})
    revision = (await stack.client.wait(asset["id"], "in_review")).revision
    assert "Aborted" in await call("Approve", one | {"revision": "stale"}, status=74)
    await call("ApproveBatch", {"name": "g", "items": [one | {"revision": revision}]})
    asset = (await call("FollowAsset", one))["asset"]
    assert (asset["state"], asset["facts"]["rungs"], asset["decision"]["actor"]) == (
        "published",
        ["90p"],
        "editor (via tester)",
    )
    assert (await call("UpdateAsset", one | {"metadata": {"c": "d"}}))["asset"]["metadata"] == {"c": "d"}
    assert len((await call("ListAssets", {"state": "published", "since": asset["created_at"]}))["assets"]) == 1
    assert [len(await call("ListAssets", {"search": word})) for word in ("g", "absent")] == [1, 0]
    assert (await call("GetBatch", {"name": "g"}))["done"] == 1
    assert (await call("Reencode", one | {"profile": "music"}))["asset"]["state"] == "transcoding"
    cue, picture = "00:00.000 --> 00:01.000\nHi", base64.b64encode(b"\xff\xd8\xff").decode()
    await call("Reencode", one | {"profile": "default"})
    await call("ReplaceCaption", one | {"text": cue, "language": "en"})
    await call("ReplacePoster", one | {"picture": picture})
    pending = await stack.client.wait(asset["id"], "in_review")
    assert (pending.facts.subtitle_tracks, pending.entries["poster"]) == (("en",), "own-poster.jpg")
    assert (await call("Reject", one | {"revision": pending.revision}))["asset"]["state"] == "rejected"
    for method in ("Cancel", "Retry", "CreateTicket", "DirectUpload"):
        assert "FailedPrecondition" in await call(method, one, status=73)
    assert await call("RetryMatching", {"batch": "g"}) == {}
    assert (await call("GetUsage", {}))["assets"] == {"rejected": 1}

    async def encoders():  # which show with their first heartbeat
        return {queue["name"]: queue for queue in (await call("GetFleet", {}))["queues"]}["cpu"].get("workers")

    assert (await eventually(encoders))[0]["slots"]
    assert (await call("Withdraw", one))["asset"]["state"] == "withdrawn"
    assert (await call("Reopen", one))["asset"]["state"] == "in_review"
    assert (await call("Schedule", one | {"release_at": "2040-01-01T00:00:00Z"}))["asset"]["release_at"][:4] == "2040"
    for method in ("Report", "SignPlayback"):
        assert "FailedPrecondition" in await call(method, one, status=73)
    assert (await call("GetPolicy", one))["policy"]["review"]["when"] == "after"
    assert (await call("PausePublishing", {"reason": "why"})) == await call("GetPublishing", {}) != {}
    assert await call("ResumePublishing", {}) == {}
    assert (await call("Hold", one))["asset"]["hold"]["actor"] == "editor (via tester)"
    assert "legal hold" in await call("DeleteAsset", one, status=73)
    await call("LiftHold", one)
    await call("DeleteAsset", one)
    assert (await call("ListEvents", one))["events"][-1]["kind"] == "delete"
    assert "NotFound" in await call("GetAsset", one, status=69)
