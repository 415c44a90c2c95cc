"""The REST routes of flows and their runs."""

from typing import Annotated

from fastapi import APIRouter, Query

from rushes.gateway.bearer import IdempotencyKey, Who
from rushes.gateway.service import Service
from rushes.model.flow_run import FlowRun, FlowRuns, FlowSummary, NewRun, Rerun, Resumption, RunQuery, StepRun


def flow_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["flows"])

    @router.get("/flows")
    async def list_flows(caller: Who) -> list[FlowSummary]:
        return await service.flows(caller)

    @router.post("/runs", status_code=201)
    async def start_flow(caller: Who, body: NewRun, key: IdempotencyKey = None) -> FlowRun:
        return await service.start_flow(caller, body, key)

    @router.get("/runs")
    async def list_runs(caller: Who, query: Annotated[RunQuery, Query()]) -> FlowRuns:
        return await service.runs_page(caller, query)

    @router.get("/runs/{run_id}")
    async def get_run(caller: Who, run_id: str) -> FlowRun:
        return await service.flow_run(caller, run_id)

    @router.get("/runs/{run_id}/steps/{name}")
    async def get_step(caller: Who, run_id: str, name: str) -> StepRun:
        return await service.flow_step(caller, run_id, name)

    @router.post("/runs/{run_id}/resume")
    async def resume_run(caller: Who, run_id: str, body: Resumption | None = None) -> FlowRun:
        return await service.resume_run(caller, run_id, body or Resumption())

    @router.post("/runs/{run_id}/cancel")
    async def cancel_run(caller: Who, run_id: str) -> FlowRun:
        return await service.cancel_run(caller, run_id)

    @router.post("/runs/{run_id}/rerun")
    async def rerun(caller: Who, run_id: str, body: Rerun | None = None) -> FlowRun:
        return await service.rerun(caller, run_id, body or Rerun())

    @router.delete("/runs/{run_id}", status_code=204)
    async def delete_run(caller: Who, run_id: str) -> None:
        await service.delete_run(caller, run_id)

    return router
