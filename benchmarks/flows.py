"""What a flow's step costs against a bare activity, in a chain and in a long foreach, and how large histories get.

`step` calls an activity that does nothing, on the bare activity's worker, so it measures the interpreter. `function`
calls a Python function that does nothing, in its own warm process, as a real step does.
"""

import asyncio
import statistics
import sys
import tempfile
import uuid
from datetime import timedelta
from pathlib import Path

import yaml
from temporalio import activity, workflow

from benchmarks.cluster import histories
from benchmarks.sources import awaited
from rushes.client import NewRun
from rushes.logs import configure_logs
from rushes.model.function import CALL_ACTIVITY, Call, FunctionId, Outcome, Signature
from rushes.tasks import bounded
from tests.support.flows import flow_stack
from workers.queues import RUNNER, new_worker
from workflows.window import BATCH

CHAIN, ROUNDS, WIDTH = 100, 5, 10
QUEUE = FunctionId("nothing").queue


@activity.defn
async def bare(number: int) -> int:
    return number


@activity.defn(name=CALL_ACTIVITY)
async def nothing(call: Call) -> Outcome:
    return Outcome(output=call.input["give"])


@workflow.defn(sandboxed=False)
class Bare:
    @workflow.run
    async def run(self, count: int, width: int) -> None:
        options = {"task_queue": QUEUE, "start_to_close_timeout": timedelta(minutes=1)}
        await bounded(range(count), width, lambda number: workflow.execute_activity(bare, number, **options))


async def run_bare(stack, count, width):
    """In histories of a batch's length, since one long history would slow it down."""
    for start in range(0, count, BATCH):
        arguments = (min(BATCH, count - start), width)
        await stack.temporal.execute_workflow(Bare.run, args=arguments, id=uuid.uuid4().hex, task_queue="bare")


async def run_flow(stack, name, **given):
    """Through the API, from the request until Temporal has the run's end."""
    run = await stack.client.start_flow(NewRun(flow=name, input=given))
    await stack.temporal.get_workflow_handle(run.id).result()
    return run.id


def install(stack, name, function):
    """Each step of the chain reads the one before it."""
    call = {"call": function}
    chain = {f"s{n}": call | {"with": {"give": f"=s{n - 1}.output" if n else 1}} for n in range(CHAIN)}
    each = call | {"foreach": "=input.items", "concurrency": WIDTH, "with": {"give": "=item"}}
    loop = {"inputs": {"items": {}}, "steps": {"each": each, "done": {"return": "=each.output"}}}
    for shape, flow in {"chain": {"steps": chain}, "foreach": loop}.items():
        (stack.settings.flows_folder / f"{name}-{shape}.yaml").write_text(yaml.safe_dump(flow))


def report(shape, count, seconds):
    for name, took in seconds.items():
        print(f"{shape}, {name}: {took:.2f} s, {took / count * 1000:.2f} ms each, {took / seconds['bare']:.2f}x")


async def measure(stack, count):
    await stack.service.functions.announce(Signature(name="nothing", queue=QUEUE))
    install(stack, "step", "nothing")
    install(stack, "function", "probe")
    chains = {"bare": [], "step": [], "function": []}
    for _ in range(1 + ROUNDS):  # the first warms up
        for name, times in chains.items():
            job = run_bare(stack, CHAIN, 1) if name == "bare" else run_flow(stack, f"{name}-chain")
            times.append(await awaited(job))
    report(f"chain of {CHAIN}", CHAIN, {name: statistics.median(times[1:]) for name, times in chains.items()})

    items, seconds = list(range(count)), {"bare": await awaited(run_bare(stack, count, WIDTH))}
    for name in ("step", "function"):
        seconds[name] = await awaited(run := asyncio.create_task(run_flow(stack, f"{name}-foreach", items=items)))
        run_id = run.result()
        assert (await stack.client.get_run(run_id)).output == items
    report(f"foreach of {count}", count, seconds)
    found = [[event.ByteSize() for event in events] for events in await histories(stack.temporal, run_id)]
    events, size, largest = (max(map(measure, found)) for measure in (len, sum, max))
    print(f"{len(found)} histories; at most {events} events of 51,200, {size} bytes of 50 MiB, {largest} in one event")


async def main(count):
    configure_logs("error")
    with tempfile.TemporaryDirectory() as home:
        async with (
            flow_stack(Path(home), slots=WIDTH) as stack,
            new_worker(stack.settings, stack.temporal, QUEUE, activities=[bare, nothing]),
            new_worker(stack.settings, stack.temporal, "bare", workflows=[Bare], workflow_runner=RUNNER),
        ):
            await measure(stack, count)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 5000))
