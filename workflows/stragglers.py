"""A task that runs far longer than its siblings did is started again on another host, and the first result wins."""

import asyncio
import statistics
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from temporalio import workflow
from temporalio.exceptions import FailureError

from activities.fleet import FleetActivities
from rushes.model.work import Done
from rushes.tasks import first_of
from workflows.steps import look, within

_FAR = 3  # times the siblings' median


@dataclass
class _Race:
    siblings: str
    slow_host: str | None = None


class Stragglers:
    """It costs nothing until two hosts are known. No task counts as slow before `least_seconds`."""

    def __init__(self, hosts: Iterable[str], least_seconds: float) -> None:
        self._hosts, self._least_seconds = set(hosts), least_seconds
        self._took: dict[str, list[float]] = defaultdict(list)
        self._races: dict[str, _Race] = {}  # by activity id

    async def race(self, name: str, siblings: str, attempt: Callable[[str, str | None], Awaitable[Done]]) -> None:
        """`attempt` is given its activity's id, and a host to avoid. Siblings are tasks of about the same cost."""
        race = self._races[name] = _Race(siblings)

        async def second() -> Done:
            await workflow.wait_condition(lambda: race.slow_host is not None)
            with suppress(FailureError):  # the first attempt may yet succeed, and has the last word
                return await attempt(f"{name}-again", race.slow_host)
            return await asyncio.Future()

        try:
            done: Done = await first_of(attempt(name, None), second())
        finally:
            del self._races[name]
        self._hosts.add(done.host)
        if done.seconds:
            self._took[siblings].append(done.seconds)

    async def watch(self) -> None:
        """Until it is cancelled. A workflow is not told when its activities start, so it has to ask."""
        pause = 0.0
        while True:
            await workflow.wait_condition(lambda: len(self._hosts) > 1 and bool(self._limits()))
            pause = await self._look_after(pause)

    async def _look_after(self, pause: float) -> float:
        """Returns the next pause. It doubles while all tasks are queued, so that a long wait adds few events."""
        finished, soonest = self._finished(), min(self._limits().values(), default=self._least_seconds)
        pause = max(1, pause or soonest / 2)
        if await within(pause, "look for stragglers", lambda: pause > soonest and self._finished() > finished):
            return 0
        running = await look(FleetActivities.running_tasks) or {}
        left = {name: limit - running[name].seconds for name, limit in self._limits().items() if name in running}
        for name in (name for name, seconds in left.items() if seconds <= 0):
            self._races[name].slow_host = running[name].host
        return min((seconds for seconds in left.values() if seconds > 0), default=2 * pause)

    def _finished(self) -> int:
        return sum(map(len, self._took.values()))

    def _limits(self) -> dict[str, float]:
        """For each task that has no second attempt yet, and siblings to go by."""
        usual = {siblings: statistics.median_high(took) for siblings, took in self._took.items()}
        watched = ((name, race) for name, race in self._races.items() if race.slow_host is None)
        return {
            n: max(self._least_seconds, _FAR * usual[race.siblings]) for n, race in watched if race.siblings in usual
        }
