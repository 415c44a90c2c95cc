"""The workers that encode. Which queues they serve can change while they run."""

import asyncio
from collections.abc import Callable, Collection, Sequence

import structlog
from temporalio.worker import Worker

from rushes.fleet.pools import membership
from rushes.model.errors import RushesError
from rushes.storage.store import Store
from rushes.tasks import first_of, together

log = structlog.get_logger()
LOOK_SECONDS = 5


async def serve_until(workers: Sequence[Worker], stop: asyncio.Event) -> None:
    """Returns when they have drained."""

    async def shut_down() -> None:
        await stop.wait()
        await together(*(worker.shutdown() for worker in workers))

    await together(*(worker.run() for worker in workers), shut_down())


class Crew:
    """`hire` makes the workers for a queue."""

    def __init__(self, store: Store, host: str, queues: Collection[str], hire: Callable[[str], list[Worker]]) -> None:
        self._store, self._host, self._started_with, self._hire = store, host, set(map(str, queues)), hire
        self._serving: dict[str, asyncio.Event] = {}  # by queue, what stops its workers

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            await first_of(self._follow(tasks), stop.wait())
            for left in self._serving.values():
                left.set()

    async def _follow(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            wanted = await self._wanted()
            for queue in sorted(wanted - set(self._serving)):
                if workers := self._hire(queue):
                    log.info("serving", queue=queue)
                self._serving[queue] = asyncio.Event()
                tasks.create_task(serve_until(workers, self._serving[queue]))
            for queue in sorted(set(self._serving) - wanted):
                log.info("leaving", queue=queue)
                self._serving.pop(queue).set()
            await asyncio.sleep(LOOK_SECONDS)

    async def _wanted(self) -> set[str]:
        try:
            return (await membership(self._store, self._host)).applied_to(self._started_with)
        except (RushesError, OSError, ValueError) as error:
            log.warning("this host's pools could not be read", cause=str(error))
            return set(self._serving)
