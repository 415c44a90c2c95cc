"""Worker processes on this machine: started, started again if they die, and drained when they are not wanted."""

import asyncio
import itertools
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

import structlog

from rushes.lifeline import Lifeline
from rushes.settings import Settings
from rushes.tasks import first_of, together, wait_at_most

log = structlog.get_logger()
_LONGEST_PAUSE = 30  # between starts of a worker that keeps dying
_EXIT_SECONDS = 5  # beyond its grace period


@dataclass(eq=False)
class Child:
    queues: Sequence[str]
    seat: int  # the lowest number that no other has
    pid: int | None = None
    stop: asyncio.Event = field(default_factory=asyncio.Event)


class Supervisor:
    def __init__(self, settings: Settings, environment: Mapping[str, str]) -> None:
        self._settings, self._environment = settings, environment
        self._children: dict[Child, asyncio.Task[None]] = {}
        self.restarts = 0

    def start(self, queues: Sequence[str], slots: int | None = None) -> None:
        taken = {child.seat for child in self._children}
        child = Child(queues, next(seat for seat in itertools.count(1) if seat not in taken))
        environment = {**self._environment, **({"RUSHES_SLOTS": str(slots)} if slots else {})}
        if monitor := self._settings.monitor:
            environment["RUSHES_MONITOR"] = f"{monitor.host}:{monitor.port + child.seat}"
        self._children[child] = asyncio.create_task(self._keep(child, environment))

    def resize(self, queue: str, count: int, slots: int | None, running: Mapping[int, int]) -> None:
        """Those with the fewest tasks go first. `running` has these by process id."""
        serving = [child for child in self._children if queue in child.queues and not child.stop.is_set()]
        for _ in range(count - len(serving)):
            self.start([queue], slots)
        for child in sorted(serving, key=lambda child: -running.get(child.pid or 0, -1))[count:]:
            child.stop.set()

    def monitor_ports(self) -> list[int]:
        monitor = self._settings.monitor
        return [monitor.port + child.seat for child in self._children] if monitor else []

    async def until(self, stop: asyncio.Event) -> None:
        """Then it drains them all."""
        await stop.wait()
        for child in self._children:
            child.stop.set()
        await together(*self._children.values())

    async def _keep(self, child: Child, environment: Mapping[str, str]) -> None:
        pause = 0.0
        while not child.stop.is_set():
            started = time.monotonic()
            try:
                cause = f"status {await self._run(child, environment)}"
            except OSError as error:  # such as no memory for another process
                cause = str(error)
            if not child.stop.is_set():
                pause = 0.25 if time.monotonic() - started > _LONGEST_PAUSE else min(2 * pause or 0.25, _LONGEST_PAUSE)
                log.error("a worker ended; starting another", queues=child.queues, cause=cause, in_seconds=pause)
                self.restarts += 1
                await wait_at_most(pause, child.stop.wait())
        del self._children[child]

    async def _run(self, child: Child, environment: Mapping[str, str]) -> int:
        with closing(Lifeline()) as lifeline:
            process = await asyncio.create_subprocess_exec(
                # -P keeps a `workers` package in the current folder from shadowing ours.
                *(sys.executable, "-P", "-m", "workers", "worker", *(f"--queue={queue}" for queue in child.queues)),
                env=environment,
                start_new_session=True,
                stdin=lifeline.stdin,
            )
            lifeline.tie(process.pid)
            child.pid = process.pid
            try:
                await first_of(process.wait(), child.stop.wait())
                with suppress(ProcessLookupError):
                    process.terminate()
                await wait_at_most(self._settings.grace_seconds + _EXIT_SECONDS, process.wait())
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
            return await process.wait()
