"""A plan's tasks, run in a window."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from temporalio import workflow
from temporalio.exceptions import ApplicationError, ChildWorkflowError, FailureError, TimeoutError, TimeoutType

from activities.fleet import FleetActivities
from activities.transcode import TranscodeActivities
from rushes.model.asset import Problem
from rushes.model.base import Model
from rushes.model.errors import Code
from rushes.model.names import PROGRESS_MEMO, Queue
from rushes.model.policy import Policy
from rushes.model.pools import build_queue
from rushes.model.work import Done, Group, Kind, Task, Work
from rushes.tasks import first_of, together
from workflows.steps import failure, look, problem_of, step
from workflows.stragglers import Stragglers
from workflows.window import BATCH, Window


class Item(Model):
    kind: Kind
    index: int
    count: int
    group: Group
    share: float  # of the progress bar

    @property
    def name(self) -> str:
        return f"{self.kind} {self.index + 1}/{self.count}"


class Batch(Model):
    work: Work
    policy: Policy
    items: tuple[Item, ...]


class Encoding(Window[Item, None]):
    def __init__(self, work: Work, policy: Policy) -> None:
        super().__init__(work.slots)
        self._work, self._policy = work, policy
        self._stragglers = Stragglers(work.hosts, policy.straggler_seconds)
        self._pinned: set[str] = set()  # the builds' queues that are in use, since a worker of another has been met
        self.done = 0.0
        self.on_finished: Callable[[Item], Awaitable[None]] | None = None  # not for those in child workflows

    async def run(self, items: Sequence[Item], inline: int = BATCH) -> list[None]:
        results: list[None] = await first_of(super().run(items, inline), self._stragglers.watch())
        return results

    async def run_item(self, item: Item) -> None:
        if item.kind == Kind.CHUNK:
            siblings = f"{item.group.label}/{item.group.weight}"
            await self._stragglers.race(f"{self._work.plan}-{item.index}", siblings, partial(self._attempt, item))
        else:
            await self._attempt(item)
        self._count([item])
        if self.on_finished:
            await self.on_finished(item)

    async def _attempt(self, item: Item, name: str | None = None, avoid: str | None = None) -> Done:
        work, policy = self._work.replace(build=item.group.build or self._work.build), self._policy
        on_gpu = item.kind == Kind.CHUNK and work.on_gpu
        queue = Queue.GPU.value if on_gpu else work.queue
        own_queue = build_queue(queue, work.build)
        encode = partial(
            step,
            TranscodeActivities.encode,
            Task(work=work, kind=item.kind, index=item.index, share=0 if avoid else item.share, avoid=avoid),
            policy=policy,
            summary=", ".join(filter(None, [item.name, item.group.label, avoid and "second attempt"])),
            hours=6,
            until_done=bool(avoid),  # the slow host hands it back, and Temporal's retries add nothing to the history
            priority=item.group.priority,
            weight=item.group.weight,
            name=name,
        )
        if not (own_queue in self._pinned and item.kind in (Kind.CHUNK, Kind.SOUND)):
            try:
                return await encode(queue=queue, patience=policy.gpu_wait_seconds if on_gpu else None)
            except FailureError as error:
                if problem_of(error).code != Code.OTHER_BUILD:
                    raise
                # Only once without a wait, so that two builds cannot take a title from each other for ever.
                if not work.afresh and await look(FleetActivities.has_workers, own_queue) is False:
                    raise
                self._pinned.add(own_queue)
        try:
            return await encode(queue=own_queue, patience=policy.build_wait_seconds)
        except FailureError as error:
            if isinstance(error.cause, TimeoutError) and error.cause.type == TimeoutType.SCHEDULE_TO_START:
                raise failure(
                    Problem(code=Code.OTHER_BUILD, message="No worker of the title's build is free.")
                ) from None
            raise

    async def run_child(self, items: Sequence[Item], width: int) -> list[None]:
        try:
            await together(
                workflow.execute_child_workflow(
                    EncodingWorkflow.run,
                    Batch(work=self._work.replace(slots=width), policy=self._policy, items=tuple(items)),
                    id=f"{self._work.asset_id}/{self._work.plan}-{items[0].kind}-{items[0].index}",
                    static_summary=f"{items[0].name} to {items[-1].name}",
                )
            )
        except ChildWorkflowError as error:
            # Its own failures have a code, or are an activity's. Another release began this one, and its work is kept.
            if isinstance(error.cause, ApplicationError) and error.cause.type not in list(Code):
                return await self.run_child(items, width)
            raise
        self._count(items)
        return [None] * len(items)

    def _count(self, items: Sequence[Item]) -> None:
        if share := sum(item.share for item in items):
            self.done += share
            # The gateway reads the memo together with the heartbeats, in one call and without a worker.
            workflow.upsert_memo({PROGRESS_MEMO: self.done})


@workflow.defn(name="Window")
class EncodingWorkflow:
    @workflow.run
    async def run(self, batch: Batch) -> None:
        await Encoding(batch.work, batch.policy).run(batch.items)
