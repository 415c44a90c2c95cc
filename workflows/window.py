"""The one bounded fan-out. A long list goes to child workflows in batches, so that no history grows large."""

from collections.abc import Sequence

from temporalio import workflow

from activities.transcode import TranscodeActivities
from rushes.model.base import Model
from rushes.model.names import PROGRESS_MEMO, Queue
from rushes.model.policy import Policy
from rushes.model.work import Kind, Series, Task, Work
from rushes.tasks import bounded, together
from workflows.steps import step

BATCH = 200  # tasks in one history, at about 7 events each
BATCHES_AT_ONCE = 3


class Item(Model):
    series: Series
    index: int


class Batch(Model):
    work: Work
    policy: Policy
    chunk_queue: str
    items: tuple[Item, ...]


class Window:
    def __init__(self, work: Work, policy: Policy, chunk_queue: str) -> None:
        self._work, self._policy, self._chunk_queue = work, policy, chunk_queue
        self.done = 0.0

    async def run_series(self, series: Sequence[Series]) -> None:
        await self.run([Item(series=each, index=index) for each in series for index in range(each.count)])

    async def run(self, items: Sequence[Item]) -> None:
        if len(items) <= BATCH:
            await bounded(items, BATCH, self._task)
        else:
            batches = (items[start : start + BATCH] for start in range(0, len(items), BATCH))
            await bounded(batches, BATCHES_AT_ONCE, self._child)

    async def _task(self, item: Item) -> None:
        series = item.series
        await step(
            TranscodeActivities.encode,
            Task(work=self._work, kind=series.kind, index=item.index, share=series.share / series.count),
            policy=self._policy,
            queue=self._chunk_queue if series.kind == Kind.CHUNK else Queue.CPU,
            summary=", ".join(filter(None, [_name(item), series.label])),
            hours=6,
        )
        self._count([item])

    async def _child(self, items: Sequence[Item]) -> None:
        batch = Batch(work=self._work, policy=self._policy, chunk_queue=self._chunk_queue, items=tuple(items))
        await together(
            workflow.execute_child_workflow(
                WindowWorkflow.run,
                batch,
                id=f"{self._work.asset_id}/{items[0].series.kind}-{items[0].index}",
                static_summary=f"{_name(items[0])} to {_name(items[-1])}",
            )
        )
        self._count(items)

    def _count(self, items: Sequence[Item]) -> None:
        self.done += sum(item.series.share / item.series.count for item in items)
        # The gateway reads the memo together with the heartbeats, in one call and without a worker.
        workflow.upsert_memo({PROGRESS_MEMO: self.done})


def _name(item: Item) -> str:
    return f"{item.series.kind} {item.index + 1}/{item.series.count}"


@workflow.defn(name="Window")
class WindowWorkflow:
    @workflow.run
    async def run(self, batch: Batch) -> None:
        await Window(batch.work, batch.policy, batch.chunk_queue).run(batch.items)
