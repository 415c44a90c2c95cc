"""The one bounded fan-out. A long list goes to child workflows in batches, so that no history grows large."""

from collections.abc import Awaitable, Callable, Sequence

from temporalio import workflow

from activities.transcode import TranscodeActivities
from rushes.model.base import Model
from rushes.model.names import PROGRESS_MEMO, Queue
from rushes.model.policy import Policy
from rushes.model.work import Kind, Series, Task, Work
from rushes.tasks import bounded, together
from workflows.steps import step, within

BATCH = 200  # tasks in one history, at about 7 events each
BATCHES_AT_ONCE = 3


class Item(Model):
    series: Series
    index: int


class Batch(Model):
    work: Work
    policy: Policy
    items: tuple[Item, ...]


class Window:
    def __init__(self, work: Work, policy: Policy) -> None:
        self._work, self._policy = work, policy
        self.done = 0.0
        self.on_finished: Callable[[Item], Awaitable[None]] | None = None  # not for those in child workflows

    async def run(self, items: Sequence[Item], inline: int = BATCH) -> None:
        if len(items) <= min(inline, BATCH):
            await self._in_order(items)
        else:
            batches = (items[start : start + BATCH] for start in range(0, len(items), BATCH))
            await bounded(batches, BATCHES_AT_ONCE + self._work.slots // BATCH, self._child)

    async def _in_order(self, items: Sequence[Item]) -> None:
        """Temporal hands out tasks that were queued together in any order, so few more are queued than can run.

        The few keep slots from idling between tasks, and show an autoscaler that there is a backlog.
        """
        pending = list(reversed(items))

        async def lane() -> None:
            while pending:
                await self._task(pending.pop())

        async def spare_lanes() -> None:
            if not await within(1, "head start for the first tasks", lambda: not pending):
                await together(*(lane() for _ in range(1 + len(items) // 8)))

        lanes = [lane() for _ in range(min(self._work.slots, len(items)))]
        await together(*lanes, *([spare_lanes()] if len(items) > len(lanes) + 1 else []))

    async def _task(self, item: Item) -> None:
        series = item.series
        on_gpu = series.kind == Kind.CHUNK and self._work.on_gpu
        await step(
            TranscodeActivities.encode,
            Task(work=self._work, kind=series.kind, index=item.index, share=series.share / series.count),
            policy=self._policy,
            queue=Queue.GPU if on_gpu else Queue.CPU,
            summary=", ".join(filter(None, [_name(item), series.other_labels.get(item.index, series.label)])),
            hours=6,
            patience=self._policy.gpu_wait_seconds if on_gpu else None,
        )
        self._count([item])
        if self.on_finished:
            await self.on_finished(item)

    async def _child(self, items: Sequence[Item]) -> None:
        await together(
            workflow.execute_child_workflow(
                WindowWorkflow.run,
                Batch(work=self._work, policy=self._policy, items=tuple(items)),
                id=f"{self._work.asset_id}/{self._work.plan}-{items[0].series.kind}-{items[0].index}",
                static_summary=f"{_name(items[0])} to {_name(items[-1])}",
            )
        )
        self._count(items)

    def _count(self, items: Sequence[Item]) -> None:
        if share := sum(item.series.share / item.series.count for item in items):
            self.done += share
            # The gateway reads the memo together with the heartbeats, in one call and without a worker.
            workflow.upsert_memo({PROGRESS_MEMO: self.done})


def _name(item: Item) -> str:
    return f"{item.series.kind} {item.index + 1}/{item.series.count}"


@workflow.defn(name="Window")
class WindowWorkflow:
    @workflow.run
    async def run(self, batch: Batch) -> None:
        await Window(batch.work, batch.policy).run(batch.items)
