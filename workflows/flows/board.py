"""A run's state. A query reads it as it is now, and the catalog gets it when the run waits or ends."""

import asyncio
from typing import Any

from temporalio import workflow

from activities.flows import FlowActivities
from rushes.flows.graph import Node
from rushes.flows.variables import Scope, of_step
from rushes.model.flow_run import UNDER_WAY, FlowRun, StepRun
from rushes.model.names import NOTICE_MEMO
from workflows.flows.values import local

ENDED = ("succeeded", "skipped", "handled")  # which a re-run keeps


class Board:
    def __init__(self, run: FlowRun, nodes: dict[str, Node], scope: Scope) -> None:
        kept = {step.name: step for step in run.steps if step.state in ENDED and step.kind != "return"}
        self._run, self.scope, self._saving = run, scope, asyncio.Lock()
        self.steps = {name: kept.get(name) or _pending(name, node) for name, node in nodes.items()}
        self._notices: dict[str, str] = {}
        for step in kept.values():
            self.scope |= of_step(step)

    @property
    def run(self) -> FlowRun:
        steps = tuple(self.steps.values())
        waiting = self._run.state == "running" and any(step.state == "waiting" for step in steps)
        return self._run.replace(steps=steps, state="waiting" if waiting else self._run.state)

    def change(self, name: str, **changes: Any) -> None:
        self.steps[name] = self.steps[name].replace(**changes)

    def end(self, step: StepRun) -> None:
        self.steps[step.name] = step.replace(ended_at=step.started_at and workflow.now())
        self.scope |= of_step(step)

    def notify(self, name: str, notice: str | None) -> None:
        """The gateway shows it on this run, on those above it and on their asset, and needs no worker for that."""
        self._notices = {step: text for step, text in (self._notices | {name: notice}).items() if text}
        workflow.upsert_memo({NOTICE_MEMO: next(iter(self._notices.values()), "")})

    async def save(self, tell: bool = False) -> None:
        async with self._saving:
            await local(FlowActivities.save_run, self.run, workflow.now() if tell else None, attempts=0)

    async def close(self, run: FlowRun) -> None:
        self._run = run.replace(ended_at=workflow.now())
        for name, step in self.steps.items():
            if step.state in UNDER_WAY:
                self.end(step.replace(state="cancelled"))
            elif step.state == "pending" and run.state == "succeeded":
                self.change(name, state="skipped")
        await self.save(tell=not run.parent)


def _pending(name: str, node: Node) -> StepRun:
    step = node.step
    label = step.call or step.flow or ""
    return StepRun(name=name, kind=step.kind, label=label, description=step.description or "", after=node.after)
