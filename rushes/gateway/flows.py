"""Starting flows, and reading and steering their runs."""

import asyncio
from contextlib import suppress
from functools import cached_property

from rushes.catalog import usage
from rushes.catalog.flow_runs import NO_SUCH_RUN
from rushes.flows.orders import about
from rushes.gateway.attachments import Attachments
from rushes.gateway.creation import hashed_key
from rushes.gateway.flow_runs import FlowRuns as Workflows
from rushes.gateway.functions import Functions
from rushes.model import names
from rushes.model.asset import Intake
from rushes.model.caller import DEFAULT_TENANT, Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.flow import defined
from rushes.model.flow_run import (
    UNDER_WAY,
    FlowRun,
    FlowRuns,
    FlowSummary,
    NewRun,
    Rerun,
    Resumption,
    RunQuery,
    StepRun,
    Value,
    encoded,
)
from rushes.model.flow_work import Answering, Order, Place, derived_id
from rushes.model.hooks import AWAITED, Bundle
from rushes.model.ids import new_id
from rushes.model.job import Retry
from rushes.model.state import State
from rushes.storage import layout
from rushes.storage.values import Values
lazy from rushes.flows.inputs import completed

_RESTART_SECONDS = 15


class Flows(Functions):
    @cached_property
    def flow_runs(self) -> Workflows:
        return Workflows(self.runs, self.catalog)

    async def flows(self, caller: Caller) -> list[FlowSummary]:
        caller.require(Role.ADMIN)
        library, functions = self._library(), await self.functions.known()

        def summary(name: str) -> FlowSummary:
            try:
                bundle = self._bundle(caller, name, Attachments(), functions=functions)
            except RushesError as error:
                return FlowSummary(name=name, faults=(error.message,))
            flow, version = defined(bundle.flows[name]), bundle.version
            return FlowSummary(
                name=name, version=version, description=flow.description or "", input_schema=flow.input_schema
            )

        return await asyncio.to_thread(lambda: [summary(name) for name in sorted(library.flows)])

    async def start_flow(self, caller: Caller, request: NewRun, idempotency_key: str | None = None) -> FlowRun:
        caller.require(Role.ADMIN)
        if request.files and caller.tenant != DEFAULT_TENANT:  # all tenants share the workers that evaluate it
            raise RushesError(Code.FORBIDDEN, "Only the default tenant may send flows. Name one of the operator's.")
        encoded([request.input, request.files])
        asset = await self.owned(caller, request.asset_id) if request.asset_id else None
        run_id = new_id(self._store_for(caller, None))
        if idempotency_key:
            _, dash, store = run_id.partition("-")
            run_id = derived_id(dash + store, caller.tenant, hashed_key(idempotency_key))
            if earlier := await self._started_before(run_id, request):
                return earlier
        self._check_priorities(caller, request.priority)
        await self._check_room(caller)
        place = Place(run_id=run_id, root_id=run_id, path=request.flow, tenant=caller.tenant)
        place = about(place, asset, await self.catalog.assets.job(asset.id)) if asset else place
        bundle = await self._checked(caller, request)
        given = await Values(self.stores, run_id, request.asset_id).keep(request.input)
        terms = {"bundle": bundle, "occasion": request.fingerprint(), "priority": request.priority}
        return await self.flow_runs.start(Order(place=place, flow=request.flow, input=given, **terms))

    async def _started_before(self, run_id: str, request: NewRun) -> FlowRun | None:
        try:
            order = await self.catalog.flow_runs.root_order(run_id)
        except RushesError as error:
            if error.code == Code.NOT_FOUND:
                return None
            raise
        if order.occasion != request.fingerprint():
            raise RushesError(Code.KEY_REUSED)
        return await self.catalog.flow_runs.get(run_id)

    async def _checked(self, caller: Caller, request: NewRun) -> Bundle:
        functions = await self.functions.known()

        def bundled() -> Bundle:
            bundle = self._bundle(caller, request.flow, Attachments(), request.files, functions)
            completed(request.flow, defined(bundle.flows[request.flow]), request.input)
            return bundle

        return await asyncio.to_thread(bundled)

    async def runs_page(self, caller: Caller, query: RunQuery) -> FlowRuns:
        caller.require(Role.REVIEW)
        return await self.catalog.flow_runs.newest(caller.tenant, query)

    async def flow_run(self, caller: Caller, run_id: str) -> FlowRun:
        """With its whole output. Steps' large values come from `flow_step`."""
        run = await self.flow_runs.live(await self._own_run(Role.REVIEW, caller, run_id))
        return run.holding(output=await self._fetched(run, run.value("output")))

    async def flow_step(self, caller: Caller, run_id: str, name: str) -> StepRun:
        run = await self.flow_runs.live(await self._own_run(Role.REVIEW, caller, run_id))
        if not (step := next((step for step in run.steps if step.name == name), None)):
            raise RushesError(Code.NOT_FOUND, "The run has no such step.")
        return step.holding(**{field: await self._fetched(run, step.value(field)) for field in step.stored})

    async def _fetched(self, run: FlowRun, value: Value) -> Value:
        return Value(data=await Values(self.stores, run.id, run.asset_id).fetch(value))

    async def resume_run(self, caller: Caller, run_id: str, request: Resumption) -> FlowRun:
        await self._under_way(Role.REVIEW, caller, run_id)
        await self.flow_runs.resume(run_id, Answering(actor=caller.actor, **dict(request)))
        return await self.flow_run(caller, run_id)

    async def cancel_run(self, caller: Caller, run_id: str) -> FlowRun:
        """No way round a flow: an asset that waits is suspended, and no fallback stands in for a sub-flow."""
        await self._under_way(Role.ADMIN, caller, run_id)
        top = (await self.catalog.flow_runs.root_order(run_id)).place.run_id
        await self.flow_runs.cancel(top)
        with suppress(TimeoutError):
            async with asyncio.timeout(_RESTART_SECONDS):
                while (await self.catalog.flow_runs.get(top)).state in UNDER_WAY:
                    await asyncio.sleep(0.1)
        return await self.flow_run(caller, run_id)

    async def rerun(self, caller: Caller, run_id: str, request: Rerun) -> FlowRun:
        """What succeeded is kept. A sub-flow is re-run through the run at its top."""
        await self._own_run(Role.ADMIN, caller, run_id)
        order = await self.catalog.flow_runs.root_order(run_id)
        run = await self.flow_runs.live(await self.catalog.flow_runs.get(order.place.run_id))
        if run.state not in ("failed", "cancelled"):
            raise RushesError(Code.WRONG_STATE, f"The run is {run.state}, not failed or cancelled.")
        files = Attachments()
        order = await self._with_latest(caller, order, files) if request.latest else order
        if run.hook in AWAITED:
            return await self._retry_asset(caller, run, order, files)
        await self._check_room(caller)
        if run.asset_id:  # its source may be gone by now
            asset = await self.owned(caller, run.asset_id)
            fresh = about(order.place, asset, await self.catalog.assets.job(asset.id))
            order = order.replace(place=fresh.replace(asset_fields=order.place.asset_fields))
        return await self.flow_runs.start_again(order)

    async def _with_latest(self, caller: Caller, order: Order, files: Attachments) -> Order:
        """Another version is another run."""
        place = order.place
        bundle = await asyncio.to_thread(self._bundle, caller, order.flow, files, hook=place.hook)
        if bundle == order.bundle:
            return order
        owner = place.asset.id if place.asset and place.hook else place.run_id
        run_id = derived_id(owner, place.hook, order.occasion, bundle.version)
        given = await Values(self.stores, place.root_id, place.asset_id).fetch(order.input)
        kept = await Values(self.stores, run_id, place.asset_id).keep(given)
        return order.replace(place=place.replace(run_id=run_id, root_id=run_id), bundle=bundle, input=kept)

    async def _retry_asset(self, caller: Caller, run: FlowRun, order: Order, files: Attachments) -> FlowRun:
        """The asset waits for this run, so it is the asset that starts it again."""
        assert run.asset_id and run.hook and order.bundle
        asset, records = await self.owned(caller, run.asset_id), self.catalog.flow_runs
        if asset.state != State.SUSPENDED or not asset.error or run.id not in asset.error.message:
            raise RushesError(Code.WRONG_STATE, f"The asset is {asset.state}, and does not wait for this run.")
        await files.keep(self.stores.of(asset.id).private, layout.attachments(asset.id))
        retry = Retry(actor=caller.actor, intake=Intake(), flows={run.hook: order.bundle})
        await self.runs.command(asset, names.RETRY_UPDATE, retry)
        with suppress(TimeoutError):
            async with asyncio.timeout(_RESTART_SECONDS):
                while True:
                    with suppress(RushesError):
                        if (again := await records.get(order.place.run_id)) != run:
                            return again
                    await asyncio.sleep(0.1)
        return run.replace(notice="The asset was retried. It starts the flow when it gets there.")

    async def delete_run(self, caller: Caller, run_id: str) -> None:
        run = await self.flow_runs.live(await self._own_run(Role.ADMIN, caller, run_id))
        if run.parent or run.asset_id:
            raise RushesError(Code.WRONG_STATE, f"It is erased with its {'asset' if run.asset_id else 'parent'}.")
        if run.state in UNDER_WAY:
            raise RushesError(Code.WRONG_STATE, "The run is under way. Cancel it first.")
        values = Values(self.stores, run.id, None)
        await values.store.clear(values.folder)
        await usage.count_extras(self.catalog.database, run.tenant, run.id, 0)
        await self.catalog.flow_runs.delete(run.id)

    async def delete(self, caller: Caller, asset_id: str) -> None:
        """The flows that nothing waits for end with their asset too."""
        running = await self.catalog.flow_runs.under_way(asset_id) if asset_id.isprintable() else []
        await super().delete(caller, asset_id)
        for run_id in running:
            await self.flow_runs.cancel(run_id)

    async def _own_run(self, role: Role, caller: Caller, run_id: str) -> FlowRun:
        caller.require(role)
        if (run := await self.catalog.flow_runs.get(run_id)).tenant != caller.tenant:
            raise RushesError(Code.NOT_FOUND, NO_SUCH_RUN)
        return run

    async def _under_way(self, role: Role, caller: Caller, run_id: str) -> None:
        if (run := await self.flow_runs.live(await self._own_run(role, caller, run_id))).state not in UNDER_WAY:
            raise RushesError(Code.WRONG_STATE, f"The run has ended: it is {run.state}.")
