import asyncio
import json
import sys
from pathlib import Path

import pytest
from aiohttp import web
from standardwebhooks import Webhook

from rushes.client import AsyncClient, Changes, NewAsset, NewRun, Selection
from rushes.gateway.rest import create_app
from rushes.model.caller import Caller
from rushes.model.config import Config
from rushes.model.names import Queue
from tests.support.servers import Origin, web_server
from tests.support.stack import eventually, program, refusal, running_stack
from workers.queues import build_workers


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    async with running_stack(home, allow_networks="127.0.0.1/32", webhook_retry_seconds="0.1", rate_limit=5000) as s:
        yield s


@pytest.fixture(scope="module")
async def published(stack, clip):
    return await stack.published(clip, external_id="ours-1", metadata={"owner": "s3cret"})


async def test_every_operation_needs_a_token_and_another_tenant_finds_nothing(stack, published):
    stranger = await stack.key("admin", tenant="other")
    bodies = {"approve": {"revision": ""}, "reject": {"revision": ""}, "reencode": {"profile": "default"}}
    bodies["caption"] = {"text": ""}
    for path, methods in json.loads((await stack.http("GET", "/openapi.json")).body)["paths"].items():
        url, body = path.replace("{asset_id}", published.id), bodies.get(path.rpartition("/")[2], {})
        for method in set(methods) - {"options"}:
            reply = await stack.http(method, url, None)
            assert (reply.status, reply.content_type) == (401, "application/problem+json"), path
            if "{asset_id}" in path:
                assert (await stack.http(method, url, stranger, json=body)).status == 404, (method, path)
    async with AsyncClient(stack.url, stranger) as other:
        assert [asset async for asset in other.assets(external_id="ours-1")] == []
        assert (await other.usage()).assets == {}
        assert len(await other.keys()) == 1


async def test_roles_revocation_and_acting_for_a_person(stack, clip):
    asset = await stack.in_review(clip)
    submit, review = [await stack.client.create_key(role, [role]) for role in ("submit", "review")]
    async with AsyncClient(stack.url, submit.token) as client:
        assert (await client.get(asset.id)).preview == {}
        for call in (client.approve(asset.id, asset.revision), client.delete(asset.id), client.keys()):
            assert await refusal(call) == "forbidden"
        await stack.client.revoke_key(submit.id)
        assert await refusal(client.get(asset.id)) == "unauthenticated"
    async with AsyncClient(stack.url, review.token, on_behalf_of="Zoë") as client:
        assert await refusal(client.approve(asset.id, asset.revision)) == "forbidden"
    async with AsyncClient(stack.url, await stack.key("review", "delegate"), on_behalf_of="Zoë") as client:
        assert (await client.approve(asset.id, asset.revision)).decision.actor == "Zoë (via review+delegate)"


@pytest.mark.parametrize("url", ["/etc/hostname", "file:///etc/hostname", "s3://bucket/key", "http://127.0.0.2/a"])
async def test_no_server_path_or_private_address_is_taken(stack, url):
    assert await refusal(stack.client.create(NewAsset(url=url))) == "source_not_allowed"
    assert await refusal(stack.client.create_webhook(url)) in ("source_not_allowed", "invalid_request")


async def test_ranges_cache_headers_and_signed_previews(stack, published):
    whole = await stack.http("GET", published.outputs["download"], None)
    assert "immutable" in whole.headers["Cache-Control"]
    assert (await stack.http("GET", published.outputs["hls"], None)).headers["Cache-Control"] == "public, max-age=10"
    for wanted, status, body in (("2-5", 206, whole.body[2:6]), ("-3", 206, whole.body[-3:]), ("99999999-", 416, b"")):
        reply = await stack.http("GET", published.outputs["download"], None, {"Range": f"bytes={wanted}"})
        assert (reply.status, reply.body) == (status, body)
    assert (await stack.http("GET", "/media/nothing/here", None)).headers["Cache-Control"] == "no-store"
    preview = published.preview["hls"]
    assert (await stack.http("GET", preview, None)).status == 200
    assert (await stack.http("GET", preview.replace("/master", "0/master"), None)).status == 403


async def test_the_callers_data_travels_with_the_asset_but_not_in_its_history(stack, published):
    [found] = [asset async for asset in stack.client.assets(external_id="ours-1")]
    assert found.metadata == {"owner": "s3cret"}
    history = await stack.run(published).fetch_history()
    assert not any(b"s3cret" in event.SerializeToString() for event in history.events)
    changed = await stack.client.update(published.id, Changes(metadata={"a": "b"}, title="New"))
    assert (changed.metadata, changed.external_id, changed.title) == ({"a": "b"}, "ours-1", "New")
    assert changed.state == "published"


async def test_a_create_that_died_halfway_is_healed_by_a_repeat_or_by_the_upkeep(stack, monkeypatch):
    async def die(*_):
        raise ConnectionError

    monkeypatch.setattr("rushes.catalog.assets.FIRST_CHECK_SECONDS", 0.5)
    with monkeypatch.context() as patch:
        patch.setattr(stack.service.runs, "start", die)
        for key in ("repeated", "forgotten"):
            assert await refusal(stack.client.create(NewAsset(size=1, batch=key), key)) == "internal"
    again = await asyncio.gather(*(stack.client.create(NewAsset(size=1, batch="repeated"), "repeated") for _ in "abc"))
    assert {asset.id for asset in again} == {asset.id async for asset in stack.client.assets(batch="repeated")}
    assert (await stack.run(again[0]).describe()).status.name == "RUNNING"
    assert await refusal(stack.client.create(NewAsset(size=2), "repeated")) == "key_reused"
    [forgotten] = [asset async for asset in stack.client.assets(batch="forgotten")]

    async def running():
        return [run async for run in stack.temporal.list_workflows(f'WorkflowId="{forgotten.id}"')]

    await eventually(running, 20)


async def test_a_key_over_its_rate_is_told_when_to_come_back(stack):
    token = await stack.service.catalog.keys.create(Caller(name="slow", roles={"submit"}, rate_limit=1))
    replies = await asyncio.gather(*(stack.http("GET", "/v1/usage", token) for _ in range(4)))
    assert sorted(reply.status for reply in replies) == [200, 200, 429, 429]
    assert {reply.headers.get("Retry-After") for reply in replies} == {None, "1"}
    assert (await stack.http("GET", "/v1/usage")).status == 200
    async with AsyncClient(stack.url, token) as client:
        assert (await client.usage()).tenant == "default"


async def test_a_quota_holds_for_uploads_and_urls(stack, monkeypatch):
    monkeypatch.setattr(stack.service, "config", Config(tenants={"small": {"quota": "1kB"}}))
    async with AsyncClient(stack.url, await stack.key("admin", tenant="small")) as client:
        first = await client.create(NewAsset(size=900))
        assert await refusal(client.create(NewAsset(size=101))) == "quota_exceeded"
        async with web_server(Origin(bytes(101))) as url:
            assert (
                await refusal(client.wait((await client.create(NewAsset(url=url))).id, "in_review")) == "quota_exceeded"
            )
        assert ((used := await client.usage()).stored_bytes, used.quota_bytes) == (900, 1000)
        await client.delete(first.id)
        await client.create(NewAsset(size=1000))


async def test_a_flow_that_is_refused_leaves_no_input_in_the_store(stack, monkeypatch):
    monkeypatch.setattr(stack.service, "config", Config(tenants={"default": {"best_priority": 3}}))
    files, given = {"f": "inputs: {text: {}}\nsteps: {a: {pass: 1}}"}, {"text": "x" * 100_000}
    assert await refusal(stack.client.start_flow(NewRun(flow="f", files=files, input=given, priority=1))) == "forbidden"
    assert await stack.service.stores.private.list("flows") == []


async def test_a_batch_is_counted_retried_and_approved(stack, clip):
    origin = Origin(clip.read_bytes())
    origin.status = 404
    async with web_server(origin) as url:
        assets = [await stack.reach(await stack.submit(url, batch="night"), "suspended") for _ in range(2)]
        assert (await stack.client.batch("night")).failed == 2
        origin.status = 200
        assert await stack.client.retry_matching(Selection(batch="night", error_code="storage_error")) == []
        assert len(await stack.client.retry_matching(Selection(since=assets[1].state_since))) == 1
        assert len(await stack.client.retry_matching(Selection(error_code="source_not_found"))) == 1
        first, second = [await stack.client.wait(asset.id, "in_review") for asset in assets]
    good, stale = await stack.client.approve_batch("night", [(first.id, first.revision), (second.id, "0")])
    assert (good.state, stale.error.code) == ("publishing", "wrong_revision")
    await stack.reach(first, "published")
    assert ((batch := await stack.client.batch("night")).waiting, batch.running, batch.done) == (1, 0, 1)


async def test_webhooks_are_signed_numbered_retried_and_hold_nothing_up(stack, clip):
    seen, refused, release = [], set(), asyncio.Event()

    async def receiver(request):
        message = Webhook(hook.secret).verify(await request.read(), dict(request.headers))
        if request.headers["webhook-id"] not in refused:
            refused.add(request.headers["webhook-id"])
            return web.Response(status=500)
        seen.append((message["data"]["sequence"], message["type"], message["data"]["external_id"]))
        return web.Response()

    async def dead(_):
        await release.wait()
        return web.Response(status=410)

    token = await stack.key("admin", tenant="hooked")
    async with web_server(receiver) as url, web_server(dead) as void, AsyncClient(stack.url, token) as client:
        silent, hook = await client.create_webhook(void), await client.create_webhook(url)
        asset = await client.wait((await client.submit(clip, external_id="x")).id, "in_review")
        await client.approve(asset.id, asset.revision)
        await client.wait(asset.id, "published")
        await eventually(lambda: len(seen) == 6)
        states = ["uploading", "ingesting", "transcoding", "in_review", "publishing", "published"]
        assert sorted(seen) == [(n, f"asset.{state}", "x") for n, state in enumerate(states, 1)]
        assert len((await client.deliveries(silent.id, "pending")).deliveries) == 6
        oldest = (await client.deliveries(hook.id)).deliveries[-1]
        assert (oldest.status, oldest.attempts) == ("delivered", 2)
        assert await refusal(stack.client.resend(hook.id, oldest.id)) == "not_found"
        await client.resend(hook.id, oldest.id)
        await eventually(lambda: seen[6:] == [(1, "asset.uploading", "x")])
        release.set()

        async def turned_off():
            return [each.id for each in await client.webhooks() if not each.enabled] == [silent.id]

        await eventually(turned_off)


async def test_schemathesis_finds_no_server_error(tmp_path):
    """Workflows run, but with no io worker and no upkeep, so that nothing calls the URLs that it makes up."""
    async with running_stack(tmp_path, queues=(), rate_limit=1e6) as stack:
        service, asset = stack.service, await stack.submit(10**6, batch="b")
        known = {
            "asset_id": asset.id,
            "name": "b",
            "key_id": (await stack.client.create_key("spare", ["submit"])).id,  # or it revokes its own
            "webhook_id": (await stack.client.create_webhook("https://example.invalid")).id,
        }
        lines = ["[parameters]", *(f'"path.{name}" = "{value}"' for name, value in known.items())]
        (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
        # The first never ends, and the others need an io or a cpu worker.
        waiting = "^(follow_asset|delete_asset|cancel|abandon_upload|call_function)$"
        [worker] = await build_workers(stack.settings, stack.temporal, service.stores, service.catalog, [Queue.CONTROL])
        async with worker:
            report = await program(
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{stack.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {stack.token}", "--checks", "not_a_server_error"),
                *("--phases", "fuzzing", "--max-examples", 8, "--seed", 1, "--exclude-operation-id-regex", waiting),
                cwd=tmp_path,
            )
    operations = sum(map(len, create_app(service).openapi()["paths"].values())) - len(waiting.split("|"))
    assert f"Tested: {operations}" in report, report
    assert "Authentication failed" not in report
