"""A production-like installation on loopback: every server and every role is a process of its own."""

import asyncio
import json
import os
import random
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

import aiohttp
from aiohttp import web

from rushes.catalog.catalog import Catalog
from rushes.client import AsyncClient
from rushes.model.caller import Caller, Role
from rushes.model.errors import RushesError
from rushes.temporal import connect_local
from tests.drills.process import Process
from tests.drills.proxy import Proxy
from tests.support.rushes_command import RUSHES
from tests.support.servers import Seaweed, postgres_cluster, quiet_ports, seaweed_command, web_server
from tests.support.stack import eventually
from tests.support.tools import tool
from workers import toolchain
from workers.devserver import command_line

# Every queue has two workers, so that one which was given up for dead can wake and meet its successor.
WORKERS = {"control": ["control"], "io": ["io"], "cpu": ["cpu"], "spare": ["control", "io", "cpu"]}
MAY_MOUNT = os.geteuid() == 0
SCRATCH_BYTES = 8 * 2**30  # a limit: a tmpfs takes only the memory that it holds
SECRET = "hush-7f3a"  # in callers' URLs and metadata


class Site:
    def __init__(self, folder):
        self.folder, self.scratch = folder, folder / "scratch"
        self.processes, self.workers = {}, []
        self.files = {}  # what the callers' web server has, by name
        self.fetches = []
        self.webhooks = []  # as they arrived: the id, and the body

    @property
    def url(self):
        return self.environment["RUSHES_URL"]

    def keys(self, prefix):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", ())]

    def get(self, key):
        return self.s3.get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def put(self, key, body):
        self.s3.put_object(Bucket=self.bucket, Key=key, Body=body)

    def logged(self, event, **fields):
        return [line for worker in self.workers for line in worker.logged(event, **fields)]

    def encoders(self):
        return [each for worker in self.workers for each in worker.encoders()]

    def resize_scratch(self, size):
        subprocess.run(["mount", "-o", f"remount,size={size}", self.scratch], check=True)

    async def _callers_server(self, request):
        if request.method == "POST":
            self.webhooks.append((request.headers["webhook-id"], await request.json()))
            return web.Response()
        self.fetches.append(request.path)
        if request.path == "/silence":
            await asyncio.sleep(600)
            return web.Response(status=504)
        return web.FileResponse(self.files[request.path.removeprefix("/")])

    def _run(self, held, name, command, **options):
        process = self.processes[name] = Process(name, command, self.folder, **options)
        task = asyncio.create_task(process.supervise())

        async def end():
            task.cancel()
            await asyncio.wait([task])

        held.push_async_callback(end)
        return process

    async def _start_servers(self, held, seed):
        *weed, temporal, ui, postgres, self._port, self._grpc_port = quiet_ports(9)
        (self.folder / "s3").mkdir()
        self._run(held, "s3", seaweed_command(*weed), cwd=self.folder / "s3")
        words = command_line(tool(toolchain.TEMPORAL), self.folder, True, temporal, ui)
        self._run(held, "temporal", words, env={"TEMPORAL_VERSION_CHECK_DISABLED": "1", "HOME": str(self.folder)})
        words, options = held.enter_context(postgres_cluster(postgres))
        self._run(held, "postgres", words, **options)
        self.postgres_programs, self.proxy = words[0].parent, Proxy(weed[0], random.Random(seed))
        self.callers_url = await held.enter_async_context(web_server(self._callers_server))
        self.environment = os.environ | {
            "AWS_ENDPOINT_URL": await held.enter_async_context(self.proxy.listening()),
            "TEMPORAL_ADDRESS": f"127.0.0.1:{temporal}",
            "RUSHES_CATALOG": f"postgresql://rushes@127.0.0.1:{postgres}/postgres",
            "RUSHES_URL": f"http://127.0.0.1:{self._port}",
            "RUSHES_ALLOW_NETWORKS": "127.0.0.1/32",
            "RUSHES_SCRATCH": str(self.scratch),
        }
        self.temporal = await _once_up(lambda: connect_local(f"127.0.0.1:{temporal}"))
        self.catalog = await _once_up(lambda: Catalog.open(self.environment["RUSHES_CATALOG"]))
        held.callback(self.catalog.close)
        store = Seaweed(weed[0])
        self.s3, self.bucket = store.client, await asyncio.to_thread(store.bucket)
        self.environment |= {
            "RUSHES_PRIVATE_STORE": f"s3://{self.bucket}/private",
            "RUSHES_PUBLIC_STORE": f"s3://{self.bucket}/public",
        }

    async def _start_roles(self, held, workers, settings):
        def role(name, *words):
            environment = self.environment | settings | {"RUSHES_HOME": str(self.folder / name)}
            return self._run(held, name, [RUSHES, *words], env=environment)

        role("gateway", "gateway", "--port", self._port, "--grpc-port", self._grpc_port)
        self.workers = [role(name, "worker", "--queue", *queues) for name, queues in workers.items()]
        token = await self.catalog.keys.create(Caller(name="drill", roles={Role.ADMIN}))
        self.client = await held.enter_async_context(AsyncClient(self.url, token))
        self.http = await held.enter_async_context(aiohttp.ClientSession())
        await _once_up(self.client.usage)
        await eventually(lambda: all(worker.logged("working") for worker in self.workers), 120)


@asynccontextmanager
async def running_site(folder, seed=0, workers=WORKERS, policy=None, config=None, restore=None, **settings):
    """`restore` fills the catalog and the store before any role starts."""
    site = Site(folder)
    site.scratch.mkdir(parents=True)
    for name, content in (("policy", policy), ("config", config)):
        if content:
            (folder / f"{name}.yaml").write_text(json.dumps(content))
            settings[name] = folder / f"{name}.yaml"
    async with AsyncExitStack() as held:
        if MAY_MOUNT:
            held.enter_context(_own_disk(site.scratch))
        await site._start_servers(held, seed)
        if restore:
            await asyncio.to_thread(restore, site)
        await site._start_roles(held, workers, {f"RUSHES_{k.upper()}": str(v) for k, v in settings.items()})
        yield site


@contextmanager
def _own_disk(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={SCRATCH_BYTES}", "rushes-drill", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


async def _once_up(connect):
    async def attempt():
        with suppress(RushesError):
            return await connect()

    return await eventually(attempt, 120)
