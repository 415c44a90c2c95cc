"""Sessions, claims and single sign-on, over HTTP."""

import asyncio
import json
import re
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
from yarl import URL

from rushes.gateway.console.settings import ConsoleSettings, load_console_settings
from rushes.gateway.service import Service
from rushes.model.errors import RushesError
from rushes.model.ids import new_id
from rushes.model.job import Save
from rushes.model.state import State
from tests.support.manual import PAGES
from tests.support.players import MODULES
from tests.support.servers import running
from tests.support.stack import eventually
from tests.support.tools import need
from workers.devserver import free_port
from workers.roles import listen, opened, serve

ACCOUNTS = {
    "editor": {"email": "editor@example.com", "groups": ["editors", "uploaders", "partners"]},
    "unverified": {"email": "editor@example.com", "email_verified": False, "groups": "partners"},
    "guest": {"email": "guest@example.com", "groups": ["guests"]},
}


@pytest.fixture(scope="module")
def issuer():
    return f"http://127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def provider(stack, issuer):
    need((MODULES / "oidc-provider").exists(), "oidc-provider, which `make test` installs with npm")
    words = ["node", Path(__file__).with_name("provider.mjs"), issuer, f"{stack.url}/console/oidc/callback"]
    words.append(json.dumps(ACCOUNTS))
    with running(words, stdout=subprocess.PIPE, text=True) as process:
        assert "listening\n" in process.stdout
        yield


@pytest.fixture(scope="module")
async def asset(stack, clip):
    return await stack.in_review(clip)


@asynccontextmanager
async def browser(url, key=None):
    """Signed in, it sends the proof as the page does."""
    async with aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as web:
        if key:
            reply = await web.post("/console/api/session", json={"key": key}, headers={"Rushes-CSRF": "none"})
            assert re.search("HttpOnly.*SameSite=strict", reply.headers["Set-Cookie"])
            web.headers["Rushes-CSRF"] = (await read(web, "/console/api/session"))["proof"]
        yield web


async def read(web, path, method="GET", **options):
    async with web.request(method, path, **options) as reply:
        return await reply.json() if reply.ok and reply.content_type == "application/json" else reply.status


async def test_unapproved_media_needs_a_reviewers_session_of_that_tenant(stack, tenant, asset):
    async with browser(stack.url, stack.token) as web:
        preview = (await read(web, f"/v1/assets/{asset.id}"))["preview"]
        assert preview["hls"] == f"/preview/{asset.id}/{asset.revision}/session/master.m3u8"
        assert await read(web, preview["poster"]) == 200
    for key, status in ((None, 401), (await stack.key("submit"), 403), (tenant.token, 404)):
        async with browser(stack.url, key) as web:
            assert await read(web, preview["poster"]) == status


async def test_a_tenant_sees_nothing_of_anothers(stack, tenant, asset):
    async with browser(stack.url, tenant.token) as web:
        assert await read(web, "/console/api/queue") == {"total": 0, "items": []}
        assert (await read(web, f"/v1/assets?search={asset.id}"))["assets"] == []
        assert await read(web, "/v1/fleet") == 403
        for method, part in (("GET", "run"), ("GET", "inspection"), ("PUT", "claim"), ("DELETE", "claim")):
            assert await read(web, f"/console/api/assets/{asset.id}/{part}", method) == 404


async def test_a_revision_is_found_only_under_its_own_asset(stack, tenant, asset):
    own, file = await tenant.submit(1), f"{asset.revision}/session/poster.jpg"
    for token, owner, status in ((stack.token, asset, 200), (tenant.token, own, 404)):
        async with browser(stack.url, token) as web:
            assert await read(web, f"/preview/{owner.id}/{file}") == status


async def test_a_change_needs_the_pages_proof(stack, asset):
    async with browser(stack.url, stack.token) as web:
        verdict = {"revision": asset.revision}
        for proof in ("", "0" * 64):
            assert (
                await read(web, f"/v1/assets/{asset.id}/approve", "POST", json=verdict, headers={"Rushes-CSRF": proof})
                == 403
            )
        page = await web.get("/")
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    async with browser(stack.url) as web:
        assert await read(web, "/console/api/session", "POST", json={"key": stack.token}) == 422


async def test_a_session_holds_on_another_replica_and_ends_with_its_key(stack, tenant):
    key, stop = await stack.key("review", tenant=tenant.name), asyncio.Event()
    async with opened(stack.settings) as (stores, catalog), browser(stack.url, key) as web:
        with listen("127.0.0.1", 0) as listener:
            serving = asyncio.create_task(
                serve(await Service.open(stack.settings, catalog, stores, stack.temporal), listener, stop)
            )
            assert (await read(web, f"http://127.0.0.1:{listener.getsockname()[1]}/v1/usage"))["tenant"] == tenant.name
            stop.set()
            await serving
        await catalog.keys.revoke((await catalog.keys.caller(key)).key_id, None)
        assert await read(web, "/v1/usage") == 401


async def test_a_claim_keeps_others_out_until_it_expires_or_its_holder_signs_out(stack, asset):
    path = f"/console/api/assets/{asset.id}/claim"
    rejection = {"approved": False, "items": [{"asset_id": asset.id, "revision": asset.revision}]}

    async def holds(web):
        return (await read(web, path, "PUT"))["claim"]["mine"]

    async with browser(stack.url, stack.token) as one, browser(stack.url, stack.token) as two:
        assert [await holds(one), await holds(two)] == [True, False]
        await read(two, path, "DELETE")
        outcome = (await read(two, "/console/api/decisions", "POST", json=rejection))["outcomes"][0]
        assert "tester is reviewing it" in outcome["error"]["message"]
        await eventually(lambda: holds(two), 10)
        assert not await holds(one)
        cookie = {"rushes_session": next(iter(two.cookie_jar)).value}
        await read(two, "/console/api/session", "DELETE")
        assert await read(two, "/v1/usage", cookies=cookie) == 401
        assert await holds(one)


async def test_the_page_is_told_when_temporal_no_longer_has_the_run(stack, tenant, asset):
    old = asset.replace(id=new_id(), tenant=tenant.name, state=State.CANCELLED)
    await stack.service.catalog.assets.add(Save(asset=old), await stack.service.catalog.assets.job(asset.id))
    async with browser(stack.url, tenant.token) as web:
        assert "forgotten" in (await read(web, f"/console/api/assets/{old.id}/run"))["notice"]


@pytest.mark.parametrize(
    ("account", "changed", "expected"),
    [
        ("editor", None, ("editor@example.com", "default", ["submit", "review"])),
        ("unverified", None, ("unverified", "partner", ["submit", "review", "delegate", "admin"])),
        ("guest", None, "forbidden"),
        ("editor", "state", "unauthenticated"),
        ("editor", "nonce", "unauthenticated"),
        ("editor", "code_challenge", "unauthenticated"),
    ],
)
async def test_single_sign_on_maps_groups_to_roles(stack, provider, account, changed, expected):
    async with browser(stack.url) as web:
        start = URL((await web.get("/console/oidc/start", allow_redirects=False)).headers["Location"])
        page = await web.get(start.update_query({changed: "A" * 43} if changed else {}))
        for form in ({"prompt": "login", "login": account}, {"prompt": "consent"}):
            page = await web.post(page.url, data=form)
        me = await read(web, "/console/api/session")
    refused = page.history[-1].headers["Location"].partition("refused=")[2]
    assert (refused or (me["name"], me["tenant"], me["roles"])) == expected
    assert ("name" in me) != bool(refused)


def test_the_settings_are_checked_and_documented(monkeypatch):
    page = PAGES["console.md"].read_text()
    assert [name for name in ConsoleSettings.model_fields if f"`RUSHES_{name.upper()}`" not in page] == []
    for name, value in (("ISSUER", "http://id.example.com"), ("GROUPS", "{"), ("GROUPS", json.dumps({"a": ["king"]}))):
        with monkeypatch.context() as patch, pytest.raises(RushesError, match=f"(?i)oidc_{name}"):
            patch.setenv(f"RUSHES_OIDC_{name}", value)
            load_console_settings()
