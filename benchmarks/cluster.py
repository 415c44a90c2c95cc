"""Temporal and a gateway on loopback, beside which a benchmark starts the workers that it wants."""

import json
import tempfile
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from temporalio.client import Client

from rushes.client import AsyncClient
from rushes.temporal import pollers
from tests.support.rushes_command import Processes
from tests.support.stack import eventually
from tests.support.tools import tool
from workers import devserver, toolchain


@dataclass
class Cluster:
    rushes: Processes
    temporal: Client
    address: str
    url: str

    def client(self, tenant="default"):
        return AsyncClient(self.url, self.rushes.json("keys", "create", "--role", "admin", "--tenant", tenant)["token"])

    async def worker(self, *queues, **environment):
        process = self.rushes.start("worker", "--queue", *queues, **environment)

        async def polls():
            return any(name.startswith(f"{process.pid}@") for name in await pollers(self.temporal, queues[0]))

        await eventually(polls)
        return process


async def histories(temporal, workflow_id):
    """The events of this run, and of each run below it."""
    found = [(await temporal.get_workflow_handle(workflow_id).fetch_history()).events]
    for event in found[0]:
        if child := event.child_workflow_execution_started_event_attributes.workflow_execution.workflow_id:
            found += await histories(temporal, child)
    return found


@asynccontextmanager
async def cluster(fairness=True):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(devserver._DYNAMIC_CONFIG, {"matching.enableFairness": json.dumps(fairness)}),
        devserver.dev_server(tool(toolchain.TEMPORAL), Path(folder), lasting=False) as server,
        closing(Processes(Path(folder, "home"), TEMPORAL_ADDRESS=server.address)) as rushes,
    ):
        temporal = await server.connect()
        said = json.loads(rushes.start("gateway", "--port", 0, "--json").stdout.readline())
        assert "url" in said, said
        yield Cluster(rushes, temporal, server.address, said["url"])
