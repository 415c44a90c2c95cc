"""A foreach's items and results, which lie in the store by batch. These are local activities on the control queue."""

import json
from functools import reduce
from typing import Any

from temporalio import activity

from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import Value, Verdicts
from rushes.model.flow_work import Loop, Part, Place, Result, last_lines
from rushes.storage.stores import Stores
from rushes.storage.values import Values, refuse_large
from rushes.tasks import bounded

_AT_ONCE = 16


class ForeachActivities:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._list: tuple[str | None, Any] = (None, None)

    def _values(self, place: Place) -> Values:
        return Values(self._stores, place.root_id, place.asset_id)

    @activity.defn
    async def count_items(self, place: Place, items: Value) -> int | None:
        return len(found) if isinstance(found := await self._items(place, items), list) else None

    async def _items(self, place: Place, items: Value) -> Any:
        """Each batch of a foreach asks for the same list."""
        key, found = self._list
        if not items.key or key != items.key:
            found = await self._values(place).fetch(items)
            self._list = (items.key, found)
        return found

    @activity.defn
    async def open_part(self, loop: Loop) -> dict[int, Value]:
        """The items that no earlier attempt has done."""
        values, items = self._values(loop.place), await self._items(loop.place, loop.items)
        done = (await self._part(loop, loop.start)).results
        wanted = [index for index in range(loop.start, loop.stop) if index not in done]
        return dict(zip(wanted, await bounded(wanted, _AT_ONCE, lambda index: values.keep(items[index])), strict=True))

    @activity.defn
    async def save_part(self, loop: Loop, part: Part) -> None:
        whole = Part(results=(await self._part(loop, loop.start)).results | part.results)
        await self._values(loop.place).store.put(self._part_key(loop, loop.start), whole.to_json())

    def _part_key(self, loop: Loop, start: int) -> str:
        return f"{self._values(loop.place).folder}/{loop.name}/{start}.json"

    async def _part(self, loop: Loop, start: int) -> Part:
        return await self._values(loop.place).store.find(self._part_key(loop, start), Part) or Part()

    @activity.defn
    async def join_parts(self, loop: Loop, batch: int) -> Result:
        values, size = self._values(loop.place), 0
        parts = await bounded(range(0, loop.stop, batch), _AT_ONCE, lambda start: self._part(loop, start))
        by_index = {index: result for part in parts for index, result in part.results.items()}
        if len(by_index) != loop.stop:
            raise RushesError(Code.DAMAGED_OBJECT, "The store has lost results of this foreach.")
        results = [by_index[index] for index in range(loop.stop)]

        async def fetch(value: Value) -> Any:
            nonlocal size
            data = await values.fetch(value)
            refuse_large(size := size + len(json.dumps(data)))
            return data

        outputs = await bounded((result.output for result in results), _AT_ONCE, fetch)
        found = await bounded((result.findings for result in results), _AT_ONCE, fetch)
        return Result(
            output=await values.keep(outputs),
            findings=await values.keep([finding for each in found for finding in each]),
            log=last_lines([f"[{index}] {line}" for index, result in enumerate(results) for line in result.log]),
            verdicts=reduce(Verdicts.then, (result.verdicts for result in results), Verdicts()),
            error=next((result.error for result in results if result.error), None),
        )
