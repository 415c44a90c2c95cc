"""A flow's way to the catalog and to its large values. These run as local activities on the control queue.

A history holds a local activity's result but not its arguments, so those can be of any size.
"""

import asyncio
from datetime import datetime
from typing import Any

from temporalio import activity

from rushes.catalog import usage
from rushes.catalog.catalog import Catalog
from rushes.flows.expressions import evaluate
from rushes.flows.variables import nested
from rushes.gateway.flow_runs import news_of
from rushes.gateway.runs import Runs
from rushes.model import names
from rushes.model.asset import Asset
from rushes.model.base import parse
from rushes.model.errors import Code, RushesError
from rushes.model.flow import defined
from rushes.model.flow_run import FlowRun, RunQuery, Value
from rushes.model.flow_work import Opened, Order, Place
from rushes.model.function import Finding
from rushes.model.job import Remark
from rushes.storage import findings, layout
from rushes.storage.stores import Stores
from rushes.storage.values import Values
from rushes.tasks import together
lazy from rushes.flows.inputs import completed


class FlowActivities:
    def __init__(self, catalog: Catalog, stores: Stores, runs: Runs) -> None:
        self._catalog, self._stores, self._runs = catalog, stores, runs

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
        if run.asset_id and run.state == "succeeded" and not run.parent:
            await self._forget_earlier_findings(await self._catalog.assets.get(run.asset_id), run)
        if run.asset_id and not run.parent:
            await self.count_extras(run.tenant, run.asset_id)
        elif not run.parent:
            size = await self._size(run.id, layout.flow_run(run.id, None))
            await usage.count_extras(self._catalog.database, run.tenant, run.id, size)
        await self._catalog.flow_runs.save(run)
        if not run.asset_id:
            return
        if (asset := await self._catalog.assets.get(run.asset_id)).deleted:
            await self._catalog.flow_runs.delete(run.id)
            if asset.idle:  # what the run wrote after the erasure
                await self._stores.of(asset.id).private.clear(layout.asset(asset.id))
        elif told_at:
            await self._catalog.assets.note(asset, news_of(run, told_at))

    @activity.defn
    async def count_extras(self, tenant: str, asset_id: str) -> None:
        size = await self._size(asset_id, *layout.extras(asset_id))
        if not (await self._catalog.assets.get(asset_id)).deleted:
            await usage.count_extras(self._catalog.database, tenant, asset_id, size)

    async def _size(self, owner: str, *folders: str) -> int:
        """The quota goes by the store, since functions' workers have no catalog."""
        found = await together(*map(self._stores.of(owner).private.list, folders))
        return sum(entry.size for entries in found for entry in entries)

    async def _forget_earlier_findings(self, asset: Asset, run: FlowRun) -> None:
        """Its steps have replaced their own. The rest are of steps and items that it skipped, or no longer has."""
        others = await self._catalog.flow_runs.newest(run.tenant, RunQuery(flow=run.flow, asset_id=asset.id))
        ended = (each for each in others.runs if each.ended_at and each.ended_at <= run.created_at)
        if earlier := {each.id for each in ended if each.hook == run.hook}:
            await findings.forget_runs(self._stores.of(asset.id).private, asset.id, asset.intake.generation, earlier)

    @activity.defn
    async def complete_input(self, place: Place, name: str, definition: str, given: Value) -> Value:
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
    async def add_findings(self, place: Place, found: Value) -> None:
        if not isinstance(listed := await self._values(place).fetch(found), list):
            raise RushesError(Code.BAD_EXPRESSION, "findings: it gives no list.")
        try:
            parsed = [parse(Finding, each, f"findings.{number}") for number, each in enumerate(listed)]
        except RushesError as error:
            raise RushesError(Code.BAD_EXPRESSION, error.message) from None
        assert place.asset
        await findings.keep(self._values(place).store, place.asset, place.path, "", parsed, place.root_id)

    @activity.defn
    async def place_hold(self, asset_id: str, remark: Remark) -> None:
        """A hold that is there already keeps its own reason."""
        if not (asset := await self._catalog.assets.get(asset_id)).hold:
            await self._runs.command(asset, names.HOLD_UPDATE, remark)
