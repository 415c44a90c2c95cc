"""Real clients, on a folder and on S3."""

import asyncio
import hashlib
import json
import os
from contextlib import suppress

import pytest
from tusclient.client import TusClient

from rushes.client import NewAsset
from rushes.model.config import S3Access
from rushes.storage import layout
from rushes.storage import s3 as s3_module
from rushes.storage.leftovers import discard_upload
from rushes.storage.source import Source
from tests.support.stack import eventually, program, refusal, running_stack
from tests.support.tools import CURL, tool

MIB = 2**20


@pytest.fixture(scope="module")
async def stack(tmp_path_factory, s3):
    home, bucket = tmp_path_factory.mktemp("home"), await asyncio.to_thread(s3.bucket)
    store = {
        "private": f"s3://{bucket}/in",
        "public": f"s3://{bucket}/out",
        "provider": "minio",
        "endpoint": s3.endpoint,
    }
    config = {
        "stores": {"bucket": store},
        "tenants": {"default": {"stores": ["default", "bucket"]}, "remote": {"stores": ["bucket"]}},
        "watches": {
            "drop": {"location": f"s3://{bucket}/drop", "every_seconds": 86400, "settle_seconds": 1, "move_to": "taken"}
        },
    }
    (home / "config.yaml").write_text(json.dumps(config))
    async with running_stack(home, config=home / "config.yaml", allow_origins="https://app.example") as running:
        running.bucket = bucket
        yield running


@pytest.fixture
def large(tmp_path):
    (tmp_path / "large").write_bytes(os.urandom(17 * MIB))
    return tmp_path / "large"


async def verified(stack, asset_id):
    async def source():
        return (await stack.client.get(asset_id)).source

    return (await eventually(source)).sha256


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("store", ["default", "bucket"])
async def test_tuspy_is_interrupted_and_resumes(stack, large, store):
    tus = TusClient(f"{stack.url}/v1/uploads", {"Authorization": f"Bearer {stack.token}"})
    first = tus.uploader(str(large), chunk_size=MIB, metadata={"filename": "é.mp4", "store": store, "own": "1"})
    await asyncio.to_thread(first.upload, 2 * MIB)

    async def breaking():
        yield large.read_bytes()[2 * MIB : 3 * MIB]
        await asyncio.sleep(0.2)
        raise ConnectionError

    with suppress(Exception):
        await stack.http("PATCH", first.url, headers={"Upload-Offset": str(2 * MIB)}, data=breaking())

    async def kept():
        return (await stack.http("HEAD", first.url)).headers["Upload-Offset"] == str(3 * MIB)

    await eventually(kept)
    assert (await stack.http("PATCH", first.url, data=b"from the start")).status == 409
    second = await asyncio.to_thread(tus.uploader, str(large), url=first.url, chunk_size=9 * MIB)
    assert second.offset == 3 * MIB
    await asyncio.to_thread(second.upload)
    asset = await stack.client.get(first.url.split("/")[-2])
    assert (asset.title, asset.metadata["own"], await verified(stack, asset.id)) == ("é.mp4", "1", sha256(large))


async def test_tus_framing(stack):
    url, tus = f"/v1/assets/{(await stack.submit(4)).id}/source", {"Tus-Resumable": "1.0.0"}
    assert (await stack.http("OPTIONS", "/v1/uploads", None)).headers["Tus-Version"] == "1.0.0"
    assert (await stack.http("HEAD", url, headers={"Tus-Resumable": "0.2.2"})).status == 412
    assert (await stack.http("PATCH", url, headers=tus, data=b"ab")).status == 415
    assert (await stack.http("PATCH", url, data=b"too long")).status == 422
    reply = await stack.http("POST", url, headers={"X-HTTP-Method-Override": "PATCH"}, data=b"ab")
    assert (reply.status, reply.headers["Tus-Resumable"], "Upload-Expires" in reply.headers) == (204, "1.0.0", True)
    assert (await stack.http("DELETE", url, headers=tus)).status == 204
    assert (await stack.http("HEAD", url)).status == 410


async def test_curl_puts_to_a_presigned_url_and_cannot_swap_the_bytes_later(stack, clip, tmp_path):
    asset = await stack.submit(clip.stat().st_size, store="bucket", sha256=sha256(clip))
    [part] = (await stack.client.direct_upload(asset.id)).parts
    assert await refusal(stack.client.complete_upload(asset.id)) == "wrong_state"
    assert (await stack.http("PUT", part.url, None, data=b"another length")).status == 403
    await program(tool(CURL), "-fsS", "-T", clip, part.url)
    await stack.client.complete_upload(asset.id)
    asset = await stack.reach(asset, "in_review")

    (tmp_path / "other").write_bytes(bytes(part.size))
    await program(tool(CURL), "-fsS", "-T", tmp_path / "other", part.url)
    private = stack.service.stores.of(asset.id).private
    assert (await Source(private, asset.id, 1).digest(False, lambda _: None)).sha256.hexdigest() == sha256(clip)
    await stack.client.approve(asset.id, asset.revision)
    assert (await stack.http("GET", (await stack.reach(asset, "published")).outputs["hls"])).status == 200
    await stack.settled(asset)
    assert not [entry for entry in await private.list(layout.asset(asset.id)) if "incoming" in entry.key]
    assert await stack.service.stores.private.list(layout.asset(asset.id)) == []


async def test_multipart_goes_on_with_the_parts_that_are_missing(stack, large):
    asset = await stack.submit(17 * MIB, store="bucket")
    for missing in (2, 1):
        offer = await stack.client.direct_upload(asset.id, multipart=True)
        assert (offer.missing, await refusal(stack.client.complete_upload(asset.id))) == (missing, "wrong_state")
        part = offer.parts[-1]
        assert (await stack.http("PUT", part.url, None, data=large.read_bytes()[part.offset :][: part.size])).ok
    await stack.client.complete_upload(asset.id)
    assert await verified(stack, asset.id) == sha256(large)


async def test_a_multipart_upload_that_was_never_noted_goes_with_the_one_that_was(stack, s3):
    asset = await stack.submit(1, store="bucket")
    store, keys = stack.service.stores.of(asset.id).private, [layout.incoming(asset.id, n) for n in (1, 10)]
    for key in keys:
        await store.call("create_multipart_upload", key)
    await stack.client.direct_upload(asset.id, multipart=True)
    await discard_upload(store, asset.id, 1)
    left = s3.client.list_multipart_uploads(Bucket=stack.bucket)["Uploads"]
    assert [each["Key"].rpartition("/")[2] for each in left if asset.id in each["Key"]] == ["10"]


async def test_abandoned_uploads_expire_and_leave_nothing(stack, s3, clip):
    asset = await stack.submit(clip.stat().st_size, {"upload_seconds": 1.5}, store="bucket")
    await stack.http("PATCH", f"/v1/assets/{asset.id}/source", data=b"a start")
    await stack.client.direct_upload(asset.id, multipart=True)

    def unfinished():
        return [
            u for u in s3.client.list_multipart_uploads(Bucket=stack.bucket).get("Uploads", ()) if asset.id in u["Key"]
        ]

    assert unfinished()
    assert (await stack.reach(asset, "suspended")).error.code == "upload_expired"
    assert (unfinished(), await stack.service.stores.of(asset.id).private.list(layout.asset(asset.id))) == ([], [])
    await stack.client.retry(asset.id)
    await stack.client.upload(asset.id, clip)
    assert await verified(stack, asset.id) == sha256(clip)


async def test_a_ticket_uploads_one_asset_from_allowed_origins_and_does_nothing_else(stack):
    asset, other = await stack.submit(4), await stack.submit(4)
    ticket, brief = await stack.client.ticket(asset.id), await stack.client.ticket(asset.id, seconds=1)
    for origin, allowed in (("https://app.example", "https://app.example"), ("https://other.example", None)):
        asking = {
            "Origin": origin,
            "Access-Control-Request-Method": "PATCH",
            "Access-Control-Request-Headers": "authorization",
        }
        for way in ("", "/tail", "/direct", "/complete"):
            reply = await stack.http("OPTIONS", ticket.upload_url + way, None, asking)
            assert reply.headers.get("Access-Control-Allow-Origin") == allowed
    reply = await stack.http("PATCH", ticket.upload_url, ticket.token, {"Origin": "https://app.example"}, data=b"ab")
    assert reply.status == 204 and "Upload-Offset" in reply.headers["Access-Control-Expose-Headers"]
    theirs = f"/v1/assets/{other.id}/source"
    assert (await stack.http("HEAD", theirs, ticket.token)).status == 403
    assert (await stack.http("HEAD", theirs, ticket.token.replace(asset.id, other.id))).status == 401
    assert (await stack.http("GET", f"/v1/assets/{asset.id}", ticket.token)).status == 401
    await asyncio.sleep(1)
    assert (await stack.http("HEAD", ticket.upload_url, brief.token)).status == 401


async def test_a_tenant_has_its_own_stores(stack):
    token = await stack.key("submit", tenant="remote")
    assert json.loads((await stack.http("POST", "/v1/assets", token, json={"size": 1})).body)["id"].endswith("-bucket")
    assert (await stack.http("POST", "/v1/assets", token, json={"size": 1, "store": "default"})).status == 422
    assert await refusal(stack.client.direct_upload((await stack.client.create(NewAsset(size=1))).id)) == "wrong_state"


async def test_r2_gets_its_region_and_parts_of_one_size(stack, s3, monkeypatch):
    monkeypatch.setattr(s3_module, "_R2_PART", 8 * MIB)
    monkeypatch.setattr(s3_module, "_PARTS_PER_STEP", 1)
    store, sizes = s3_module.S3Store(f"s3://{stack.bucket}", S3Access(provider="r2", endpoint=s3.endpoint)), []
    call = store.call
    store.call = lambda *words, **named: sizes.append(len(named.get("Body", ""))) or call(*words, **named)

    async def blocks():
        for _ in range(6):
            yield bytes(3 * MIB)

    await store.put("even", blocks())
    assert [size // MIB for size in sizes if size] == [8, 8, 2]
    assert "%2Fauto%2Fs3" in await store.presign("put_object", "even", 60)
    await store.close()


async def test_a_notification_takes_a_file_from_a_watched_bucket(stack, s3, clip):
    s3.client.put_object(Bucket=stack.bucket, Key="drop/a b.mp4.sha256", Body=f"{sha256(clip)}  a b.mp4".encode())
    s3.client.put_object(Bucket=stack.bucket, Key="drop/a b.mp4", Body=clip.read_bytes())
    event = {"Records": [{"eventName": "ObjectCreated:Put", "s3": {"object": {"key": "drop/a+b.mp4"}}}]}
    for _ in range(3):
        assert (await stack.http("POST", "/v1/watches/drop/events", json=event)).status == 204

    def keys():
        return [item["Key"] for item in s3.client.list_objects_v2(Bucket=stack.bucket, Prefix="drop/")["Contents"]]

    await eventually(lambda: all(key.startswith("drop/taken/") for key in keys()), 30)
    [asset] = [asset async for asset in stack.client.assets(batch="watch:drop")]
    assert asset.intake.sha256 == await verified(stack, asset.id)
    assert keys() == [f"drop/taken/{asset.id}/a b.mp4{suffix}" for suffix in ("", ".sha256")]
