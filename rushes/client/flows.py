"""The client's calls on flows and their runs."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Callable
from typing import Any

from rushes.client.transport import Transport
from rushes.model.base import parse
from rushes.model.flow_run import UNDER_WAY, FlowRun, FlowRuns, FlowSummary, NewRun, RunQuery, StepRun

_LONGEST_PAUSE = 1.0


class Flows(Transport):
    async def flows(self) -> list[FlowSummary]:
        return await self._many(FlowSummary, "flows")

    async def start_flow(self, request: NewRun, idempotency_key: str | None = None) -> FlowRun:
        headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
        return await self._one(FlowRun, "POST", "runs", body=request, headers=headers, repeatable=True)

    async def runs(self, /, **filters: Any) -> AsyncGenerator[FlowRun]:
        """Newest first, and without their steps. `filters` are those of RunQuery."""
        params = parse(RunQuery, filters, "runs").model_dump(exclude_none=True)
        while True:
            page = await self._one(FlowRuns, "GET", "runs", params=params)
            for run in page.runs:
                yield run
            if not page.cursor:
                return
            params["cursor"] = page.cursor

    async def get_run(self, run_id: str) -> FlowRun:
        return await self._one(FlowRun, "GET", "runs", run_id)

    async def get_step(self, run_id: str, name: str) -> StepRun:
        """With its output and findings, however large."""
        return await self._one(StepRun, "GET", "runs", run_id, "steps", name)

    async def wait_for_run(self, run_id: str, on_look: Callable[[FlowRun], None] = lambda _: None) -> FlowRun:
        """Until it has ended, in whichever way."""
        pause = 0.02
        while True:
            on_look(run := await self.get_run(run_id))
            if run.state not in UNDER_WAY:
                return run
            await asyncio.sleep(pause := min(pause * 1.3, _LONGEST_PAUSE))

    async def resume_run(self, run_id: str, answer: str = "", step: str | None = None) -> FlowRun:
        return await self._one(FlowRun, "POST", "runs", run_id, "resume", json={"answer": answer, "step": step})

    async def cancel_run(self, run_id: str) -> FlowRun:
        return await self._one(FlowRun, "POST", "runs", run_id, "cancel")

    async def rerun(self, run_id: str, latest: bool = False) -> FlowRun:
        return await self._one(FlowRun, "POST", "runs", run_id, "rerun", json={"latest": latest})

    async def delete_run(self, run_id: str) -> None:
        await self._json("DELETE", "runs", run_id)
