"""The one bounded fan-out. A long list goes to child workflows in batches, so that no history grows large.

A failure or a cancel stops all that is under way, and waits for it to end. Activities and children inherit the run's
priority and fairness key.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from rushes.tasks import together
from workflows.steps import within

BATCH = 200  # items in one history, if each is one activity of about 7 events
_BATCHES_AT_ONCE = 3
_WAVES = 8  # in a batch, at the least, since its lanes idle during the last


class Window[T, R](ABC):
    """`width` is how many items the fleet can run at once, and a few more are queued. If `strict`, it is a limit."""

    def __init__(self, width: int, *, strict: bool = False, batch: int | None = None) -> None:
        self._width, self._strict, self._batch = width, strict, batch or BATCH

    @abstractmethod
    async def run_item(self, item: T) -> R: ...

    @abstractmethod
    async def run_child(self, items: Sequence[T], width: int) -> list[R]:
        """Execute a child workflow that runs these items in a window of this width."""

    async def run(self, items: Sequence[T], inline: int = BATCH) -> list[R]:
        """The results keep the items' order. More than `inline` items, or than a batch, go to children."""
        if len(items) <= min(inline, self._batch):
            return await self._here(items)
        starts = range(0, len(items), self._batch)
        pending = iter(starts)
        results: dict[int, list[R]] = {}

        async def lane(width: int) -> None:
            for start in pending:
                results[start] = await self.run_child(items[start : start + self._batch], width)

        await together(*map(lane, self._child_widths(len(starts))))
        return [result for start in starts for result in results[start]]

    def _child_widths(self, batches: int) -> list[int]:
        if not self._strict:
            return [self._width] * min(batches, _BATCHES_AT_ONCE + self._width // self._batch)
        count = min(batches, self._width, math.ceil(self._width * _WAVES / self._batch))
        return [(self._width + number) // count for number in range(count)]

    async def _here(self, items: Sequence[T]) -> list[R]:
        """Temporal hands out tasks that were queued together in any order, so few more are queued than can run.

        The few keep slots from idling between tasks, and show an autoscaler that there is a backlog.
        """
        pending = list(reversed(range(len(items))))
        results: dict[int, R] = {}

        async def lane() -> None:
            while pending:
                index = pending.pop()
                results[index] = await self.run_item(items[index])

        async def spare_lanes() -> None:
            if not await within(1, "head start for the first tasks", lambda: not pending):
                await together(*(lane() for _ in range(1 + len(items) // 8)))

        lanes = [lane() for _ in range(min(self._width, len(items)))]
        await together(*lanes, *([spare_lanes()] if len(items) > len(lanes) + 1 and not self._strict else []))
        return [results[index] for index in range(len(items))]
