"""One set of slots for all the queues that a process encodes for.

A queue is polled only while a slot is free, so no task that was taken ever waits here.
"""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog
from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    WorkerTuner,
)

from rushes.tasks import wait_at_most

log = structlog.get_logger()
# A poll that is not answered in this time has found its queue empty, and leaves the slot to the other queues.
# It cannot be called back, so if a task does come for it, that runs as one too many.
_ANSWER_SECONDS = 0.1
_STARTING_SECONDS = 2


@dataclass(eq=False)
class _Permit(SlotPermit):
    supplier: _Supplier | None
    since: float
    used: bool = False


class Slots:
    """`shortage` is given the number of tasks that are starting, and names what the host lacks for another."""

    def __init__(self, count: int, shortage: Callable[[int], str | None]) -> None:
        self.count, self._shortage = count, shortage
        self._permits: set[_Permit] = set()
        self._freed = asyncio.Event()
        self._short_of: str | None = None

    def tuner(self) -> WorkerTuner:
        """For one queue's worker."""
        unused = FixedSizeSlotSupplier(2)
        return WorkerTuner.create_composite(
            activity_supplier=_Supplier(self),
            workflow_supplier=unused,
            local_activity_supplier=unused,
            nexus_supplier=unused,
        )

    async def reserve(self, supplier: _Supplier) -> _Permit:
        while not self._has_room(supplier):
            self._freed.clear()
            await wait_at_most(1 if self._short_of else _ANSWER_SECONDS, self._freed.wait())
        self._permits.add(permit := _Permit(supplier, time.monotonic()))
        return permit

    def keep(self, seconds: float) -> None:
        """Leave a slot idle for so long."""
        self._permits.add(permit := _Permit(None, -math.inf, used=True))
        asyncio.get_running_loop().call_later(seconds, self.release, permit)

    def release(self, permit: SlotPermit) -> None:
        self._permits -= {permit}
        self._freed.set()

    def _has_room(self, supplier: _Supplier) -> bool:
        now = time.monotonic()
        held = [p for p in self._permits if p.used or p.supplier is supplier or now - p.since < _ANSWER_SECONDS]
        if len(held) >= self.count:
            return False
        starting = sum(permit.used and now - permit.since < _STARTING_SECONDS for permit in held)
        short_of = self._shortage(starting)
        if not starting and short_of != self._short_of:
            self._short_of = short_of
            log.warning(f"short of {short_of}; taking no more tasks" if short_of else "taking tasks again")
        return not short_of


class _Supplier(CustomSlotSupplier):
    """Temporal calls all but `reserve_slot` from threads of its own."""

    def __init__(self, slots: Slots) -> None:
        self._slots, self._loop = slots, asyncio.get_running_loop()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        return await self._slots.reserve(self)

    def try_reserve_slot(self, ctx: SlotReserveContext) -> None:
        """Only for tasks that skip the queue."""

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        assert isinstance(ctx.permit, _Permit)
        ctx.permit.used, ctx.permit.since = True, time.monotonic()

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._slots.release, ctx.permit)
