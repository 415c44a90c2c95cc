"""A plan's tasks, run in a window."""

from collections.abc import Awaitable, Callable, Sequence

from temporalio import workflow

from activities.transcode import TranscodeActivities
from rushes.model.base import Model
from rushes.model.names import PROGRESS_MEMO, Queue
from rushes.model.policy import Policy
from rushes.model.work import Kind, Series, Task, Work
from rushes.tasks import together
from workflows.steps import step
from workflows.window import Window


class Item(Model):
    series: Series
    index: int

    @property
    def name(self) -> str:
        return f"{self.series.kind} {self.index + 1}/{self.series.count}"


class Batch(Model):
    work: Work
    policy: Policy
    items: tuple[Item, ...]


class Encoding(Window[Item, None]):
    def __init__(self, work: Work, policy: Policy) -> None:
        super().__init__(work.slots)
        self._work, self._policy = work, policy
        self.done = 0.0
        self.on_finished: Callable[[Item], Awaitable[None]] | None = None  # not for those in child workflows

    async def run_item(self, item: Item) -> None:
        series = item.series
        on_gpu = series.kind == Kind.CHUNK and self._work.on_gpu
        await step(
            TranscodeActivities.encode,
            Task(work=self._work, kind=series.kind, index=item.index, share=series.share / series.count),
            policy=self._policy,
            queue=Queue.GPU if on_gpu else Queue.CPU,
            summary=", ".join(filter(None, [item.name, series.other_labels.get(item.index, series.label)])),
            hours=6,
            patience=self._policy.gpu_wait_seconds if on_gpu else None,
        )
        self._count([item])
        if self.on_finished:
            await self.on_finished(item)

    async def run_child(self, items: Sequence[Item], width: int) -> list[None]:
        await together(
            workflow.execute_child_workflow(
                EncodingWorkflow.run,
                Batch(work=self._work.replace(slots=width), policy=self._policy, items=tuple(items)),
                id=f"{self._work.asset_id}/{self._work.plan}-{items[0].series.kind}-{items[0].index}",
                static_summary=f"{items[0].name} to {items[-1].name}",
            )
        )
        self._count(items)
        return [None] * len(items)

    def _count(self, items: Sequence[Item]) -> None:
        if share := sum(item.series.share / item.series.count for item in items):
            self.done += share
            # The gateway reads the memo together with the heartbeats, in one call and without a worker.
            workflow.upsert_memo({PROGRESS_MEMO: self.done})


@workflow.defn(name="Window")
class EncodingWorkflow:
    @workflow.run
    async def run(self, batch: Batch) -> None:
        await Encoding(batch.work, batch.policy).run(batch.items)
