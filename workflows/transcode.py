"""Encoding one revision. It begins while the source is still arriving, and ends from a plan of the whole."""

from collections.abc import Awaitable, Callable, Sequence

from temporalio import workflow
from temporalio.exceptions import FailureError

from activities.plan import PlanActivities
from rushes.model.asset import Problem, Verified
from rushes.model.errors import Code
from rushes.model.job import Job
from rushes.model.names import IDLE_PRIORITY, PROGRESS_MEMO
from rushes.model.pools import pool_queue
from rushes.model.state import State
from rushes.model.work import TINY, Kind, Outline, Planning, Series, Work
from rushes.tasks import together
from workflows.encoding import Encoding, Item
from workflows.record import Record, event
from workflows.steps import problem_of, step, within
from workflows.window import BATCH

_PAUSE = 1  # seconds between looks at an arriving source, at the least
_EVENTS_AHEAD = 5000  # of the history, after which the rest waits for the whole source
_TASKS_INLINE_AHEAD = 8
_LONG_SOURCE = 128 * 2**20  # bytes; indexing it all would keep the reviewer waiting


class Transcode:
    """`arrivals` counts the gateway's signals that an upload is under way."""

    def __init__(self, record: Record, job: Job, arrivals: Callable[[], int]) -> None:
        self._record, self._job, self._arrivals = record, job, arrivals
        self._queue = pool_queue(job.profile.pool)
        self._started: str | None = None  # the plan whose tasks are all under way or done
        self._plain = self._afresh = self._on_gpu = self._copies = False
        self._looking = self._in_round = False
        self.window: Encoding | None = None

    async def run(self) -> Outline:
        """Returns the outline of the plan whose tasks are all done."""
        if workflow.memo_value(PROGRESS_MEMO, 0):  # an attempt that failed has left its own
            workflow.upsert_memo({PROGRESS_MEMO: 0})
        try:
            outline = await self._encode_somehow()
            assert self.window
            await self.window.run(_items(outline.finish))
        finally:
            self.window = None
        workflow.upsert_memo({PROGRESS_MEMO: 0})
        return outline

    async def _encode_somehow(self) -> Outline:
        ahead = [self._ahead()]
        while True:
            try:
                return await self._encode_all(*ahead)
            except FailureError as error:
                if not await self._falls_back(problem_of(error)):
                    raise
                ahead = []

    async def _falls_back(self, problem: Problem) -> bool:
        """To a new plan, so that no rung mixes encoders."""
        if problem.code == Code.OTHER_BUILD:
            self._plain |= self._afresh and self._on_gpu  # cards plan nothing, so a third plan could fare no better
            self._afresh = True
        elif self._plain or not (
            self._on_gpu or (self._copies and problem.code in (Code.UNDECODABLE, Code.BAD_OUTPUT))
        ):
            return False
        else:
            self._plain = True
        await self._record.change(event("fallback", cause=problem.message))
        self._started = None
        return True

    @property
    def _source(self) -> Verified | None:
        return self._record.asset.source

    async def _ahead(self) -> None:
        """Work in rounds until the source is verified. The last round may end after that."""
        await workflow.wait_condition(lambda: bool(self._source or self._arrivals() or self._is_fetching()))
        pause, began = float(_PAUSE), workflow.now()
        wait = pause if self._is_fetching() else 0.0
        while self._job.profile.video and workflow.info().get_current_history_length() < _EVENTS_AHEAD:
            await self._rest(wait)
            verified = self._source
            if verified and (self._started or verified.size < _LONG_SOURCE):
                return
            outline, planned = await self._plan_ahead(), workflow.now()
            busy = outline is not None and bool(_items(outline.encode))
            if (outline and busy and not await self._round(outline)) or verified:
                return
            # With nothing new, the upload has stalled, or the file must be whole.
            pause = self._pause(outline, (planned - began).total_seconds()) if outline and busy else pause * 1.3
            wait = pause - (workflow.now() - planned).total_seconds()

    async def _rest(self, seconds: float) -> None:
        heard = self._arrivals()
        if seconds > 0 and not self._source:
            await within(seconds, "more of the source", lambda: bool(self._source) or self._arrivals() > heard)

    def _is_fetching(self) -> bool:
        return bool(self._record.asset.intake.link) and self._record.asset.state == State.INGESTING

    def _pause(self, outline: Outline, elapsed: float) -> float:
        """Longer as the source grows, since each look reads all of it. Short again when the end is near."""
        size = self._record.asset.intake.size
        left = elapsed * (size - outline.arrived) / max(1, outline.arrived) if size else elapsed
        return max(_PAUSE, min(max(elapsed / 20, 5 * outline.seconds), left / 2))

    async def _plan_ahead(self) -> Outline | None:
        try:
            outline = await self._planning(PlanActivities.plan_ahead, "plan what has arrived")
        except FailureError:
            return None  # if it matters, the plan of the whole will meet it too
        self._started = outline.plan if outline else self._started
        return outline

    async def _round(self, outline: Outline) -> bool:
        """A failure here is no verdict, since the source is not verified."""
        self._in_round = True
        try:
            items = _items([each.replace(share=0) for each in outline.encode])
            await self._window(outline).run(items, _TASKS_INLINE_AHEAD)
        except FailureError:
            self._started = None
            return False
        finally:
            self._in_round = False
        await self._show_opening(outline)
        return True

    async def _encode_all(self, *ahead: Awaitable[None]) -> Outline:
        self._looking = bool(ahead)

        async def rounds() -> None:
            await together(*ahead)
            self._looking = False

        async def the_rest() -> Outline:
            # The plan of the whole does not wait for a round's tasks, only for its cuts.
            await workflow.wait_condition(lambda: bool(self._source) and (self._in_round or not self._looking))
            outline = await self._planning(PlanActivities.plan, "plan")
            assert outline
            await together(self._record.change(facts=outline.facts), self._encode(outline))
            return outline

        outline: Outline = (await together(rounds(), the_rest()))[1]
        if not self._started and any(each.begun for each in outline.encode):  # the last round failed after all
            await self._encode(outline.replace(encode=tuple(each.replace(begun=0) for each in outline.encode)))
        return outline

    async def _encode(self, outline: Outline) -> None:
        self.window = window = self._window(outline)
        window.done = sum(each.share * each.begun / each.count for each in outline.encode if each.count)
        items = _items(outline.encode, self._record.asset.priority)
        awaited = _opening(outline) & {(item.kind, item.index) for item in items}

        async def on_finished(item: Item) -> None:
            if (item.kind, item.index) in awaited:
                awaited.remove((item.kind, item.index))
                if not awaited and item is not items[-1]:
                    await self._show_opening(outline)

        window.on_finished = on_finished
        # Only what runs inline can tell that it has finished.
        inline = [item for item in items if (item.kind, item.index) in awaited and len(items) > BATCH]
        await together(window.run(inline), window.run([item for item in items if item not in inline]))

    async def _show_opening(self, outline: Outline) -> None:
        if not self._record.asset.watchable and all(
            any(each.kind == kind and each.count > index for each in outline.encode)
            for kind, index in _opening(outline)
        ):
            await self._record.change(watchable=True)

    def _window(self, outline: Outline) -> Encoding:
        self._on_gpu, self._copies = outline.on_gpu, bool(outline.facts.copied)
        work = Work(
            asset_id=self._job.asset_id,
            generation=self._record.asset.intake.generation,
            plan=outline.plan,
            stall_seconds=self._job.policy.stall_seconds,
            slots=outline.slots,
            on_gpu=outline.on_gpu,
            queue=self._queue,
            build=outline.build,
            afresh=self._afresh,
            hosts=outline.hosts,
        )
        return Encoding(work, self._job.policy)

    async def _planning(self, method: Callable[..., Awaitable[Outline | None]], summary: str) -> Outline | None:
        asset = self._record.asset
        planning = Planning(
            job=self._job,
            tenant=asset.tenant,
            generation=asset.intake.generation,
            started=self._started,
            plain=self._plain,
            afresh=self._afresh,
            idle=asset.priority == IDLE_PRIORITY,
        )
        return await step(
            method,
            planning,
            self._source,
            policy=self._job.policy,
            queue=self._queue,
            summary=summary,
            hours=12,
            weight=TINY,
        )


def _opening(outline: Outline) -> set[tuple[Kind, int]]:
    """The tasks after which the title's first seconds can be watched."""
    return {(Kind.CHUNK, 0), *((Kind.SOUND, track) for track in range(len(outline.facts.sound_tracks)))}


def _items(series: Sequence[Series], priority: int = 0) -> list[Item]:
    """By priority, and then in the order of the title, with each piece of sound a little ahead of its picture."""

    def place(item: Item) -> tuple[int, float]:
        return item.group.priority or priority, item.index / item.count * (0.7 if item.kind == Kind.SOUND else 1)

    items = (
        Item(kind=each.kind, index=index, count=each.count, group=each.group(index), share=each.share / each.count)
        for each in series
        for index in range(each.begun, each.count)
    )
    return sorted(items, key=place)
