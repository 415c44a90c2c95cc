"""A whole stack in the test's own process."""

import asyncio
import inspect
import subprocess
import time
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import pytest
from temporalio.client import Client

from rushes.client import AsyncClient
from rushes.gateway.service import Service
from rushes.model.caller import Caller, Role
from rushes.model.errors import RushesError
from rushes.model.names import Queue
from rushes.model.policy import Policy
from rushes.model.requests import NewAsset
from rushes.model.state import AT_REST, State
from rushes.settings import Settings
from tests.support.tools import tool
from workers import toolchain
from workers.devserver import dev_server
from workers.roles import listen, opened, serve, serving_grpc, work

QUICK = {"backoff_seconds": 0.05, "attempts": 3}


async def eventually(check, seconds=60):
    """Poll until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        result = check()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.05)


async def refusal(call):
    with pytest.raises(RushesError) as caught:
        await call
    return caught.value.code


async def program(*words, status=0, **options):
    """Runs a real client beside the test's event loop, which serves it."""
    done = await asyncio.to_thread(subprocess.run, list(map(str, words)), capture_output=True, text=True, **options)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done.stdout + (done.stderr if done.returncode else "")


async def reach(client, asset, state):
    async def look():
        now = await client.get(asset.id)
        assert now.state == state or now.state not in AT_REST | {State.SUSPENDED}, (now.state, now.error)
        return now if now.state == state else None

    return await eventually(look, 120)


@dataclass
class Stack:
    settings: Settings
    service: Service
    temporal: Client
    temporal_address: str
    client: AsyncClient
    token: str
    grpc_address: str

    @property
    def url(self):
        return self.settings.url

    async def submit(self, source, policy=None, **request):
        """`source` is a path, a URL, or the size of an upload that is yet to come."""
        self.service.policy = Policy.model_validate(QUICK | (policy or {}))
        size = source.stat().st_size if isinstance(source, Path) else source
        # Tests share a few clips, and most of them are about what happens while one is encoded.
        if isinstance(profile := request.setdefault("profile", {}), dict):
            request["profile"] = {"reuse": False, **profile}
        origin = {"url": source} if isinstance(source, str) else {"size": size}
        asset = await self.client.create(NewAsset.model_validate(origin | request))
        if isinstance(source, Path):
            await self.client.upload(asset.id, source)
        return asset

    async def reach(self, asset, state):
        return await reach(self.client, asset, state)

    async def in_review(self, source, policy=None, **request):
        return await self.reach(await self.submit(source, policy, **request), State.IN_REVIEW)

    async def published(self, source, policy=None, **request):
        asset = await self.in_review(source, policy, **request)
        await self.client.approve(asset.id, asset.revision)
        return await self.reach(asset, State.PUBLISHED)

    async def http(self, method, path, token="", headers=None, **options):
        """The reply, read to its end. The admin's token is sent unless another, or None, is given."""
        bearer = {} if token is None else {"Authorization": f"Bearer {token or self.token}"}
        url = path if path.startswith("http") else self.url + path
        async with aiohttp.request(method, url, headers=bearer | (headers or {}), **options) as reply:
            reply.body = await reply.read()
            return reply

    async def settled(self, asset):
        """When its workflow has nothing left to do."""

        async def idle():
            return (now := await self.service.catalog.assets.get(asset.id)).idle and now

        return await eventually(idle)

    def run(self, asset):
        return self.temporal.get_workflow_handle(asset.id)

    async def kinds(self, asset):
        return [event.kind for event in await self.client.events(asset.id)]

    async def public_keys(self, asset):
        return [entry.key for entry in await self.service.stores.public.list(asset.id)]

    async def key(self, *roles, tenant="default"):
        return await self.service.catalog.keys.create(Caller(name="+".join(roles), tenant=tenant, roles=roles))


@asynccontextmanager
async def running_stack(home, queues=tuple(Queue), **overrides):
    async with AsyncExitStack() as held:
        server = held.enter_context(dev_server(tool(toolchain.TEMPORAL), home, lasting=False))
        listener = held.enter_context(listen("127.0.0.1", 0))
        overrides.setdefault("grace_seconds", 0)
        settings = Settings(home=home, url=f"http://127.0.0.1:{listener.getsockname()[1]}", **overrides)
        stores, catalog = await held.enter_async_context(opened(settings))
        temporal = await server.connect()
        service = await Service.open(settings, catalog, stores, temporal)
        token = await catalog.keys.create(Caller(name="tester", roles={Role.ADMIN}))
        client = await held.enter_async_context(AsyncClient(settings.url, token))
        grpc_address = await held.enter_async_context(serving_grpc(service, "127.0.0.1", 0))
        stop = asyncio.Event()
        roles = asyncio.gather(serve(service, listener, stop), work(settings, temporal, queues, stop))
        try:
            yield Stack(settings, service, temporal, server.address, client, token, grpc_address)
        finally:
            stop.set()
            await roles
