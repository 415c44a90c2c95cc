"""A flow's way to the catalog and to its large values. These run as local activities on the control queue.

A history holds a local activity's result but not its arguments, so those can be of any size.
"""

import asyncio
import json
from datetime import datetime
from typing import Any

from temporalio import activity

from rushes.catalog.catalog import Catalog
from rushes.flows.expressions import evaluate
from rushes.flows.variables import nested
from rushes.gateway.runs import Runs
from rushes.model import names
from rushes.model.asset import Event
from rushes.model.base import parse
from rushes.model.errors import Code, RushesError
from rushes.model.flow import defined
from rushes.model.flow_run import FlowRun, Value, Verdicts
from rushes.model.flow_work import Loop, Opened, Order, Part, Place, Result, last_lines
from rushes.model.function import Finding
from rushes.model.job import Remark
from rushes.storage import findings, layout
from rushes.storage.stores import Stores
from rushes.storage.values import Values, refuse_large
from rushes.tasks import bounded

_AT_ONCE = 16


class FlowActivities:
    def __init__(self, catalog: Catalog, stores: Stores, runs: Runs) -> None:
        self._catalog, self._stores, self._runs = catalog, stores, runs
        self._list: tuple[str | None, Any] = (None, None)

    def _values(self, place: Place) -> Values:
        return Values(self._stores, place.root_id, place.asset_id)

    @activity.defn
    async def open_run(self, order: Order) -> Opened:
        records = self._catalog.flow_runs
        bundle = order.bundle or (await records.root_order(order.place.root_id)).bundle
        assert bundle
        run = await records.open(order, bundle.version, activity.info().workflow_run_id or "")
        return Opened(run=run, bundle=None if order.bundle else bundle)

    @activity.defn
    async def save_run(self, run: FlowRun, told_at: datetime | None) -> None:
        """With `told_at`, the asset's audit trail and webhooks hear of it."""
        await self._catalog.flow_runs.save(run)
        if not run.asset_id:
            return
        if (asset := await self._catalog.assets.get(run.asset_id)).deleted:
            await self._catalog.flow_runs.delete(run.id)
            if asset.idle:  # what the run wrote after the erasure
                await self._stores.of(asset.id).private.clear(layout.asset(asset.id))
        elif told_at:
            detail = run.model_dump(include={"flow", "version", "hook"}, exclude_none=True) | {"run": run.id}
            detail |= {"message": run.error.message} if run.error else {}
            await self._catalog.assets.note(asset, Event(at=told_at, kind=f"flow_{run.state}", detail=detail))

    @activity.defn
    async def complete_input(self, place: Place, name: str, definition: str, given: Value) -> Value:
        from rushes.flows.inputs import completed  # jsonschema is slow to import

        values = self._values(place)
        return await values.keep(
            await asyncio.to_thread(completed, name, defined(definition), await values.fetch(given))
        )

    @activity.defn
    async def evaluate_large(self, place: Place, template: Any, scope: dict[str, Value]) -> Value:
        values = self._values(place)
        fetched = {name: Value(data=await values.fetch(value)) for name, value in scope.items()}
        return await values.keep(await asyncio.to_thread(evaluate, template, nested(fetched)))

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
        verdicts = Verdicts()
        for result in results:
            verdicts = verdicts.then(result.verdicts)
        return Result(
            output=await values.keep(outputs),
            findings=await values.keep([finding for each in found for finding in each]),
            log=last_lines([f"[{index}] {line}" for index, result in enumerate(results) for line in result.log]),
            verdicts=verdicts,
            error=next((result.error for result in results if result.error), None),
        )

    @activity.defn
    async def add_findings(self, place: Place, found: Value) -> None:
        if not isinstance(listed := await self._values(place).fetch(found), list):
            raise RushesError(Code.BAD_EXPRESSION, "findings: it gives no list.")
        try:
            parsed = [parse(Finding, each, f"findings.{number}") for number, each in enumerate(listed)]
        except RushesError as error:
            raise RushesError(Code.BAD_EXPRESSION, error.message) from None
        assert place.asset
        await findings.keep(self._values(place).store, place.asset, place.path, "", parsed)

    @activity.defn
    async def place_hold(self, asset_id: str, remark: Remark) -> None:
        """A hold that is there already keeps its own reason."""
        if not (asset := await self._catalog.assets.get(asset_id)).hold:
            await self._runs.command(asset, names.HOLD_UPDATE, remark)
