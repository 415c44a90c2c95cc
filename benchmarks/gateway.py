"""The gateway under load, through REST and gRPC: `python -m benchmarks.gateway [rest] [grpc]`.

`rushes up` runs with its workers, on SQLite and a folder, with 100,000 assets in the catalog. Creates arrive on a
fixed clock whether or not earlier ones were answered. Status and list requests are timed during that load.
"""

import asyncio
import gc
import hashlib
import json
import os
import random
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import grpc
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest

from rushes.catalog import schema
from rushes.catalog.assets import new_row
from rushes.catalog.catalog import Catalog
from rushes.gateway.proto.rushes.v1 import assets_pb2 as pb
from rushes.model.asset import Asset, Intake
from rushes.model.ids import new_id
from rushes.model.job import Job
from rushes.temporal import connect_local
from tests.support.rushes_command import Processes
from tests.support.stack import eventually

ASSETS, CREATES, STATUSES, LISTS, SECONDS = 100_000, 40, 20, 2, 60
BLOCK, BLOCKS = os.urandom(2**20), 1024


async def seed(home):
    """Rows as published assets have them. No workflow ran for these."""
    catalog, now = await Catalog.open(f"sqlite:///{home}/catalog.db"), datetime.now(UTC)
    entries = {kind: f"{kind}.file" for kind in ("hls", "dash", "poster", "storyboard", "animation", "download")}
    fields = {"title": "A title", "tenant": "default", "revision": "0" * 16, "entries": entries, "public_keys": entries}
    asset = Asset(id="ID", state="published", intake=Intake(size=1), created_at=now, state_since=now, **fields)
    row, ids = new_row(asset, Job(asset_id="ID", profile={}, policy={})), [new_id() for _ in range(ASSETS)]
    rows = [row | {"id": each, "record": row["record"].replace('"ID"', f'"{each}"')} for each in ids]
    await catalog.database.write(lambda connection: connection.execute(schema.assets.insert(), rows))
    catalog.close()
    return ids


class Rest:
    def __init__(self, stack):
        self.link = aiohttp.ClientSession(stack["url"], headers={"Authorization": f"Bearer {stack['token']}"})

    async def _call(self, method, path, **options):
        async with self.link.request(method, f"/v1/assets{path}", raise_for_status=True, **options) as reply:
            return await reply.json() if reply.status != 204 else None

    async def create(self, size):
        return (await self._call("POST", "", json={"size": size}, headers={"Idempotency-Key": new_id()}))["id"]

    async def status(self, asset_id):
        return ((await self._call("GET", f"/{asset_id}"))["source"] or {}).get("sha256")

    async def page(self, cursor):
        await self._call("GET", "", params={"cursor": cursor})

    async def upload(self, asset_id):
        async def blocks():
            for _ in range(BLOCKS):
                yield BLOCK

        await self._call(
            "PATCH", f"/{asset_id}/source", data=blocks(), headers={"Content-Length": str(BLOCKS * len(BLOCK))}
        )


class Grpc:
    def __init__(self, stack):
        options = [("grpc.max_receive_message_length", -1)]
        self.link, self._token = grpc.aio.insecure_channel(stack["grpc_address"], options), stack["token"]

    def _call(self, name, request, shape="unary_unary"):
        codecs = getattr(pb, f"{name}Request").SerializeToString, getattr(pb, f"{name}Response").FromString
        method = getattr(self.link, shape)(f"/rushes.v1.AssetService/{name}", *codecs)
        return method(request, metadata=[("authorization", f"Bearer {self._token}")])

    async def create(self, size):
        return (await self._call("CreateAsset", pb.CreateAssetRequest(size=size, idempotency_key=new_id()))).asset.id

    async def status(self, asset_id):
        return (await self._call("GetAsset", pb.GetAssetRequest(asset_id=asset_id))).asset.source.sha256

    async def page(self, cursor):
        await self._call("ListAssets", pb.ListAssetsRequest(cursor=cursor))

    async def upload(self, asset_id):
        await self._call(
            "Upload", (pb.UploadRequest(asset_id=asset_id, data=BLOCK) for _ in range(BLOCKS)), "stream_unary"
        )


async def paced(rate, job):
    """Each latency counts from when the request was due, so a stall cannot hide."""
    start, tasks = time.monotonic(), []

    async def timed(due):
        await job()
        return (time.monotonic() - due) * 1000

    for number in range(rate * SECONDS):
        await asyncio.sleep((due := start + number / rate) - time.monotonic())
        tasks.append(asyncio.create_task(timed(due)))
    times = sorted(await asyncio.gather(*tasks))
    return {
        "count": len(times),
        "p50_ms": round(times[len(times) // 2], 1),
        "p99_ms": round(times[int(len(times) * 0.99)], 1),
    }


async def wait_for_worker(temporal, asset_id):
    """From the start of the run until a worker had finished its first task."""
    events = (await temporal.get_workflow_handle(asset_id).fetch_history()).events
    done = [event for event in events if event.HasField("workflow_task_completed_event_attributes")]
    return done[0].event_time.ToMilliseconds() - events[0].event_time.ToMilliseconds() if done else float("inf")


async def measure(face, temporal, old):
    new, backlog = [await face.create(1)], []
    await asyncio.sleep(3)  # the worker's process is still starting
    gc.freeze()  # this process's own pauses would count as the gateway's

    async def create():
        new.append(await face.create(10**6))

    async def look():
        request = DescribeTaskQueueRequest(namespace="default", task_queue=TaskQueue(name="control"), report_stats=True)
        backlog.append((await temporal.workflow_service.describe_task_queue(request)).stats.approximate_backlog_count)

    creates, statuses, lists, _ = await asyncio.gather(
        paced(CREATES, create),
        paced(STATUSES, lambda: face.status(random.choice(random.choice((old, new))))),
        paced(LISTS, lambda: face.page(random.choice(old))),
        paced(1, look),
    )
    await asyncio.sleep(1)
    # The queue's own count is approximate and can drift. The histories say how long runs really waited.
    waits = [await wait_for_worker(temporal, each) for each in new[1::10]]
    per_10_s = len(waits) * 10 // SECONDS

    asset_id, expected = await face.create(BLOCKS * len(BLOCK)), hashlib.sha256()
    start = time.monotonic()
    await face.upload(asset_id)
    speed = BLOCKS * len(BLOCK) / 1e6 / (time.monotonic() - start)
    for _ in range(BLOCKS):
        expected.update(BLOCK)
    assert await eventually(lambda: face.status(asset_id), 10) == expected.hexdigest()
    return {
        "create": creates,
        "status": statuses,
        "list_page": lists,
        "approximate_backlog_max_by_10_s": [max(backlog[n : n + 10]) for n in range(0, SECONDS, 10)],
        "wait_for_worker_max_ms_by_10_s": [max(waits[n : n + per_10_s]) for n in range(0, len(waits), per_10_s)],
        "upload_MB_per_s": round(speed),
    }


async def main(names):
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            rushes = Processes(Path(folder, "home"))
            try:
                old, gateway = await seed(rushes.home), rushes.up()
                stack = gateway.stack
                face = {"rest": Rest, "grpc": Grpc}[name](stack)
                async with face.link:
                    figures = await measure(face, await connect_local(stack["temporal_address"]), old)
                peak = Path(f"/proc/{gateway.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
                print(name, json.dumps(figures | {"gateway_peak_MB": round(int(peak) * 1024 / 1e6)}), flush=True)
            finally:
                rushes.close()
        await asyncio.sleep(4)  # its Temporal and its worker are still ending


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or ["rest", "grpc"]))
