"""The asset's state. Every change goes to the catalog, and shows in Temporal UI.

The catalog can get ahead of a run: a save lands, and the workflow task that made it is lost in a crash. Or someone
resets the run. Such a run is stale. It changes nothing more, and the driver starts it afresh from the catalog.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

import structlog
from temporalio import workflow
from temporalio.common import RetryPolicy

from activities.record import RecordActivities
from rushes.model.asset import Asset, Decision, Event
from rushes.model.errors import Code
from rushes.model.job import Job, Save
from rushes.model.names import UPDATE_TRY, Queue
from rushes.model.state import AT_REST, BUSY, State
from rushes.tasks import together
from rushes.temporal import STAGE, TITLE, searchable
from workflows.steps import step

log = structlog.get_logger()

_COMMANDS_KEPT = 8
_CATALOG: dict[str, Any] = {
    "start_to_close_timeout": timedelta(seconds=40),
    "retry_policy": RetryPolicy(
        maximum_interval=timedelta(seconds=10), non_retryable_error_types=[Code.NOT_FOUND.value]
    ),
}


class Record:
    asset: Asset
    job: Job  # a change of it is saved with the next change of the asset

    def __init__(self) -> None:
        self._loaded = self._overtaken = False
        self._seed: int | None = workflow.random_seed()
        self._saving = 0
        self._turn = asyncio.Lock()

    async def load(self, asset_id: str) -> None:
        arguments = (asset_id, workflow.info().original_execution_run_id)
        found = await workflow.execute_local_activity_method(RecordActivities.load_asset, args=arguments, **_CATALOG)
        if not found:
            self._seed = None
            return
        assert found.job
        self.asset, self.job, self._saved_job = found.asset, found.job, found.job
        self._loaded = True
        if workflow.info().typed_search_attributes.get(STAGE) != self.asset.state:
            self._index()
        self._show()

    async def ready(self) -> None:
        """A signal or an update can arrive before the run has begun."""
        await workflow.wait_condition(lambda: self._loaded and not self.stale)

    @property
    def was_reset(self) -> bool:
        """A reset gives the run another seed, from the point of the reset on."""
        return workflow.random_seed() != self._seed

    @property
    def stale(self) -> bool:
        return self._overtaken or self.was_reset

    @property
    def saved(self) -> bool:
        return not self._saving

    @property
    def has_counted_command(self) -> bool:
        """Whether an earlier try of the update in hand has made its change."""
        return _current_command() in self.job.commands

    async def enter(self, state: State, *events: Event, **changes: Any) -> None:
        if state != self.asset.state:
            error = changes.setdefault("error", None)
            changes |= {"state": state, "state_since": workflow.now(), "tidying": state in AT_REST}
            changes["escalated"] = False
            changes["sequence"] = self.asset.sequence + 1
            changes["progress"] = float(state in (State.IN_REVIEW, State.PUBLISHED))
            events += (event("state", state=state.value, **(error.model_dump(mode="json") if error else {})),)
        if events or changes:
            await self.change(*events, **changes)

    async def change(self, *events: Event, **changes: Any) -> None:
        """The change holds from this call on. The call returns when the catalog has it: in a stale run, never."""
        before = self.asset
        # From the clock, so that two tries at one workflow task do not give two changes the same version.
        version = max(self.asset.version + 1, workflow.time_ns() // 1000)
        self.asset = self.asset.replace(version=version, **changes)
        if (self.asset.state, self.asset.title) != (before.state, before.title):
            self._index()
        self._show()
        if changes and (command := _current_command()) and command not in self.job.commands:
            self.job = self.job.replace(commands=(command, *self.job.commands)[:_COMMANDS_KEPT])
        self._saving += 1
        job, self._saved_job = None if self.job is self._saved_job else self.job, self.job
        await asyncio.shield(self._save(Save(asset=self.asset, events=events, job=job, follows=before.version)))

    async def _save(self, save: Save) -> None:
        async with self._turn:
            if not self.stale:
                taken = await workflow.execute_local_activity_method(RecordActivities.save_asset, save, **_CATALOG)
                self._overtaken = not taken
            if self.stale:
                await workflow.wait_condition(lambda: False)
        self._saving -= 1
        if not workflow.unsafe.is_replaying():
            for each in save.events:
                ids = {"asset": self.asset.id, "workflow": self.asset.id, "attempt": workflow.info().attempt}
                log.info(each.kind, **ids, **each.detail, **({"actor": each.actor} if each.actor else {}))

    async def ask_catalog[T](self, method: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        arguments = (self.asset.id, self.asset.tenant, *arguments)
        result: T = (await together(workflow.start_local_activity_method(method, args=arguments, **_CATALOG)))[0]
        return result

    async def io[T](self, method: Callable[..., Awaitable[T]], *arguments: Any, **options: Any) -> T:
        """A step for this asset on an io worker."""
        options.setdefault("queue", Queue.IO)
        return await step(method, self.asset.id, *arguments, policy=self.job.policy, **options)

    def _index(self) -> None:
        shown = [STAGE.value_set(self.asset.state.value), TITLE.value_set(searchable(self.asset.title))]
        workflow.upsert_search_attributes(shown)

    def _show(self) -> None:
        workflow.set_current_details(_details(self.asset))


def event(kind: str, actor: str | None = None, **detail: Any) -> Event:
    return Event(at=workflow.now(), kind=kind, actor=actor, detail=detail)


def decision_event(decision: Decision, kind: str = "decision", **more: Any) -> Event:
    return event(kind, **decision.model_dump(), **more)


def _current_command() -> str | None:
    update = workflow.current_update_info()
    return update.id.partition(UPDATE_TRY)[0] if update else None


def _details(asset: Asset) -> str:
    lines = [f"**{asset.state}**"]
    if asset.state in BUSY and asset.facts:
        lines.append(f"{asset.facts.seconds:g} s of {asset.facts.kind} {', '.join(asset.facts.rungs)}")
    if asset.state == State.IN_REVIEW:
        lines += [
            "Send the signal `approve` or `reject` with this input. A rejection can add a `reason`.",
            f'```\n{{"revision": "{asset.revision}"}}\n```',
        ]
    if asset.state == State.IN_REVIEW and asset.approvals_needed > 1:
        lines.append(
            f"{len(asset.approvals)} of {asset.approvals_needed} approvals. All signals together count as one."
        )
    if asset.error:
        # The message can quote a stranger's file, and this text is shown as Markdown.
        message = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", asset.error.message)
        lines.append(f"`{asset.error.code}`: {message}")
    if asset.state == State.SUSPENDED:
        lines.append(f"Resume it with `rushes retry {asset.id}`.")
    lines += [f"{kind}: `{url}`" for kind, url in asset.outputs.items()]
    return "\n\n".join(lines)
