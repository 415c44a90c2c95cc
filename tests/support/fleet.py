"""Encoding hosts inside the test's process, whose chunks the test can hold up."""

import asyncio
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from unittest import mock

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState

from activities import transcode
from activities.harness import report
from rushes.fleet.roster import Member
from rushes.model.pools import encodes
from rushes.temporal import connect_local, pollers
from tests.support.stack import eventually
from workers.roles import work

ONE_SECOND_CHUNKS = {"video": {"rungs": [90], "segment_seconds": 1, "chunk_seconds": 1}}
_host = ContextVar("host")


@dataclass
class Attempt:
    host: str
    queue: str
    asset_id: str
    index: int
    rungs: list
    priority: int
    done: float = 0  # the progress that it reports while it is held
    outcome: str = "running"
    go: asyncio.Event = field(default_factory=asyncio.Event)


class Chunks(list):
    """Every attempt at a chunk. Those that `hold` picks wait for their `go` before they encode."""

    def hold(self, attempt):
        return False

    def release(self):
        self.hold = lambda attempt: False
        for attempt in self:
            attempt.go.set()

    def that(self, **wanted):
        return [each for each in self if all(getattr(each, name) == value for name, value in wanted.items())]


def watch_chunks(monkeypatch):
    chunks, encode = Chunks(), transcode.encode_chunk

    async def watched(runner, plan, index, *rest):
        info, rungs = activity.info(), [rung.name for rung in plan.video.rungs_of(plan.video.chunks[index])]
        asset_id = info.workflow_id.partition("/")[0]
        attempt = Attempt(_host.get(""), info.task_queue, asset_id, index, rungs, info.priority.priority_key)
        chunks.append(attempt)
        try:
            if chunks.hold(attempt):
                while not attempt.go.is_set():
                    report(attempt.done)
                    await asyncio.sleep(0.02)
            product = await encode(runner, plan, index, *rest)
        except asyncio.CancelledError:
            attempt.outcome = "stopped"
            raise
        attempt.outcome = "made"
        return product

    monkeypatch.setattr(transcode, "encode_chunk", watched)
    return chunks


async def taken(stack, *assets):
    """How many of their encoding tasks Temporal has given to a worker, and how many it still queues."""
    tasks = [task for each in assets for task in (await stack.run(each).describe()).raw_description.pending_activities]
    states = [task.state for task in tasks if encodes(task.activity_options.task_queue.name)]
    started = states.count(PendingActivityState.PENDING_ACTIVITY_STATE_STARTED)
    return started, len(states) - started


async def queued(stack, assets):
    return await taken(stack, *assets) == (0, len(assets))


async def polling(stack, queue, name):
    return name in [Member.parse(identity).host for identity in await pollers(stack.temporal, queue)]


@asynccontextmanager
async def host(stack, name, queues=("cpu",), build="aaaa", **settings):
    """Gives its stop event, with its task as `ended`. Temporal lists old pollers, so each needs a name of its own."""
    stop = asyncio.Event()

    async def run():
        _host.set(name)
        own = stack.settings.model_copy(update={"host": name, "slots": 1, **settings})
        await work(own, await connect_local(stack.temporal_address), queues, stop)  # a client has one worker a queue

    try:
        with mock.patch("workers.encoders.encoder_build", return_value=build):
            stop.ended = asyncio.create_task(run())
            await eventually(lambda: stop.ended.done() or polling(stack, queues[0], name))
        yield stop
    finally:
        stop.set()
        await stop.ended
