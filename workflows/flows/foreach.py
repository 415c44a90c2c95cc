"""A foreach, on the window. Items and results lie in the store by batch, so a re-run does only what is missing."""

import asyncio
from collections.abc import Callable, Sequence

from temporalio import workflow
from temporalio.exceptions import FailureError

from activities.foreach import ForeachActivities
from rushes.flows.variables import Scope, read_by
from rushes.model.errors import Code, RushesError
from rushes.model.flow import Step
from rushes.model.flow_run import Value
from rushes.model.flow_work import Loop, Part, Place, Result
from workflows.flows.actions import Performer, run_child
from workflows.flows.failures import passed_on
from workflows.flows.values import local, value_of
from workflows.window import BATCH, Window

_WORKFLOW = "Foreach"
_EVENTS, _BYTES = 40_000, 30 * 2**20  # Temporal ends a history at 51,200 or 50 MiB, with no word to the workflow


async def loop_of(step: Step, place: Place, scope: Scope) -> Loop:
    items = await value_of(place, step.foreach, scope)
    if items.key:
        count = await local(ForeachActivities.count_items, place, items)
    else:
        count = len(items.data) if isinstance(items.data, list) else None
    if count is None:
        raise RushesError(Code.BAD_EXPRESSION, f"{step.foreach}: foreach needs a list, and this gives none.")
    if count > step.max_items:
        raise RushesError(Code.OVER_LIMIT, f"The list has {count} items, and max_items is {step.max_items}.")
    read = read_by(step.model_dump(include={"with_", "pass_", "fallback"}), scope)
    definition = step.replace(foreach=[]).model_dump_json(by_alias=True, exclude_unset=True)
    return Loop(place=place, step=definition, scope=read, items=items, stop=count, width=step.concurrency)


class Foreach(Window[int, None]):
    def __init__(self, loop: Loop, on_done: Callable[[int], None] = lambda _: None) -> None:
        super().__init__(loop.width, strict=True, batch=BATCH)
        self._loop, self._on_done = loop, on_done
        self._performer = Performer(Step.model_validate_json(loop.step))
        self._items: dict[int, Value] = {}
        self._results: dict[int, Result] = {}

    async def whole(self, here: bool) -> Result:
        await (self.part() if here else self.run(range(self._loop.stop), inline=0))
        return await local(ForeachActivities.join_parts, self._loop, BATCH)

    async def part(self) -> None:
        loop = self._loop
        self._items = await local(ForeachActivities.open_part, loop)
        self._on_done(loop.stop - loop.start - len(self._items))
        try:
            await self.run(list(self._items), inline=BATCH)
        except Exception, asyncio.CancelledError:  # `finally` would also run when the workflow is evicted
            await self._save()
            raise
        await self._save()

    async def _save(self) -> None:
        if self._results:
            await local(ForeachActivities.save_part, self._loop, Part(results=self._results))

    async def run_item(self, item: int) -> None:
        scope = self._loop.scope | {"item": self._items[item], "index": Value(data=item)}
        try:
            self._results[item] = await self._performer.perform(self._loop.place.below(item), scope)
        except (FailureError, RushesError) as error:
            raise passed_on(error, f"item {item}") from None
        self._on_done(1)

    async def run_child(self, items: Sequence[int], width: int) -> list[None]:
        info = workflow.info()
        if info.get_current_history_length() > _EVENTS or info.get_current_history_size() > _BYTES:
            raise RushesError(Code.OVER_LIMIT, "The run's history is full. Re-run it to go on from here.")
        loop = self._loop.replace(start=items[0], stop=items[-1] + 1, width=width)
        child_id = f"{loop.place.run_id}/{loop.place.path.rpartition('/')[2]}-{loop.start}"
        await run_child(_WORKFLOW, loop, id=child_id, static_summary=f"items {items[0]} to {items[-1]}")
        self._on_done(len(items))
        return [None] * len(items)


@workflow.defn(name=_WORKFLOW)
class ForeachWorkflow:
    @workflow.run
    async def run(self, loop: Loop) -> None:
        try:
            await Foreach(loop).part()
        except Exception as error:  # anything else would hold the batch, and so the run, in silence
            raise passed_on(error) from None
