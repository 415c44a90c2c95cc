import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta

from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from temporalio import activity, workflow
from temporalio.api.enums.v1 import WorkerStatus
from temporalio.api.worker.v1 import WorkerHeartbeat
from temporalio.api.workflowservice.v1 import RecordWorkerHeartbeatRequest
from temporalio.common import Priority
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from rushes.catalog.catalog import Catalog
from rushes.fleet.census import census, count_workers
from rushes.fleet.roster import Member, Roster
from rushes.model.config import Config
from rushes.model.fleet import Scaling
from rushes.settings import Settings
from rushes.telemetry.overview import overview
from tests.support.stack import eventually
from tests.support.tools import tool
from workers import autoscaler, toolchain
from workers.devserver import dev_server
from workers.slots import Slots


@activity.defn
async def endless():
    await asyncio.Event().wait()


@workflow.defn
class Flood:
    @workflow.run
    async def run(self, queue: str, priorities: list[int]):
        options = {"task_queue": queue, "start_to_close_timeout": timedelta(hours=1)}
        await asyncio.gather(*(workflow.start_activity(endless, priority=Priority(n), **options) for n in priorities))


async def beat_as_temporals_own_worker(client):
    """The real one is too seldom to wait for."""
    beat = WorkerHeartbeat(worker_instance_key="own", task_queue="temporal-sys-per-ns-tq")
    beat.worker_identity, beat.status = "temporal-system@host@default", WorkerStatus.WORKER_STATUS_RUNNING
    beat.heartbeat_time.GetCurrentTime()
    request = RecordWorkerHeartbeatRequest(namespace=client.namespace, worker_heartbeat=[beat])
    await client.workflow_service.record_worker_heartbeat(request)


async def test_work_is_counted_waiting_and_running_and_an_outage_is_not_taken_for_no_work(tmp_path, monkeypatch):
    rules = {"io": Scaling(max=9), "pool-a": Scaling(max=9, slots=2, wait_seconds=0), "fn-blur@1": Scaling()}

    async def flood(queue, priorities):
        await client.start_workflow(Flood.run, args=[queue, priorities], id=queue, task_queue="control")

    async def shows(name, *expected):
        loads = {load.name: load for load in (await census(client, catalog, rules)).queues}
        return (loads[name].backlog, loads[name].running, loads[name].idle_work, loads[name].slots) == expected

    async def answer(queue):
        try:
            return (await scaler.answer(make_mocked_request("GET", "/", match_info={"queue": queue}))).text
        except web.HTTPServiceUnavailable:
            return None

    async def wants(queue, count):
        return f'"workers": {count},' in (await answer(queue) or "")

    async with AsyncExitStack() as held:
        server = held.enter_context(dev_server(tool(toolchain.TEMPORAL), tmp_path, lasting=False))
        client, catalog = await server.connect(), await Catalog.open(Settings(home=tmp_path).catalog_url)
        held.callback(catalog.close)
        scaler = autoscaler.Autoscaler(client, catalog, rules, None)
        assert await answer("io") is None
        held.callback(asyncio.create_task(scaler.run(asyncio.Event())).cancel)
        identity = Member.here(Settings().host, 2, "cpu", "b").identity()
        tuner = Slots(2, lambda starting: None).tuner()
        async with (
            Worker(
                client,
                task_queue="control",
                workflows=[Flood],
                workflow_runner=UnsandboxedWorkflowRunner(),
                build_id="b",
            ),
            Worker(client, task_queue="pool-a", activities=[endless], identity=identity, tuner=tuner, build_id="b"),
        ):
            await flood("io-fetch", [3] * 17)
            await flood("fn-blur@1", [5, 5, 3])
            await flood("pool-a", [3] * 5)
            await eventually(lambda: shows("fn-blur@1", 3, 0, 2, 0))
            await eventually(lambda: shows("pool-a", 3, 2, 0, 2))
            assert await count_workers(client, "pool-a") == 1
            await beat_as_temporals_own_worker(client)
            assert [load.name for load in (await census(client, catalog)).queues if "temporal" in load.name] == []
            for queue, count in (("io", 2), ("pool-a", 3), ("fn-blur@1", 1)):
                await eventually(lambda: wants(queue, count))  # noqa: B023
        await eventually(lambda: shows("pool-a", 5, 0, 0, 0), 10)
        assert [card.device for card in await Roster(client, "nvenc").members("gpu")] == ["nvenc"]

        server.process.kill()
        monkeypatch.setattr(autoscaler, "_STALE_SECONDS", 0.1)

        async def refuses():
            return await answer("io") is None

        await eventually(refuses)
        gauge = (await overview(client, catalog, Config())).get_sample_value
        assert [gauge("rushes_dependency_up", {"dependency": name}) for name in ("catalog", "temporal")] == [1, 0]
        assert gauge("rushes_queue_backlog", {"queue": "cpu"}) is None
