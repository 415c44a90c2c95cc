"""The asset's state. Every change goes to the catalog, and shows in Temporal UI."""

import asyncio
import re
from datetime import timedelta
from typing import Any

import structlog
from temporalio import workflow
from temporalio.common import RetryPolicy

from activities.record import RecordActivities
from rushes.model.asset import Asset, Event
from rushes.model.errors import Code
from rushes.model.job import Save
from rushes.model.state import BUSY, State
from rushes.temporal import STAGE

log = structlog.get_logger()

_CATALOG: dict[str, Any] = {
    "start_to_close_timeout": timedelta(seconds=40),
    "retry_policy": RetryPolicy(
        maximum_interval=timedelta(seconds=10), non_retryable_error_types=[Code.NOT_FOUND.value]
    ),
}


class Record:
    asset: Asset

    def __init__(self) -> None:
        self._loaded = False
        self._saving = 0

    async def load(self, asset_id: str) -> None:
        self.asset = await workflow.execute_local_activity_method(RecordActivities.load_asset, asset_id, **_CATALOG)
        self._loaded = True
        self._show()

    async def ready(self) -> None:
        """A signal or an update can arrive before the run has begun."""
        await workflow.wait_condition(lambda: self._loaded)

    @property
    def saved(self) -> bool:
        return not self._saving

    async def enter(self, state: State, *events: Event, **changes: Any) -> None:
        if state != self.asset.state:
            error = changes.setdefault("error", None)
            changes |= {"state": state, "state_since": workflow.now()}
            changes["progress"] = float(state in (State.IN_REVIEW, State.PUBLISHED))
            events += (event("state", state=state.value, **(error.model_dump(mode="json") if error else {})),)
        if events or changes:
            await self.change(*events, **changes)

    async def change(self, *events: Event, **changes: Any) -> None:
        """The change holds from this call on. The call returns when the catalog has it."""
        before = self.asset.state
        # Counted from the clock, versions still rise after a run was reset to an earlier point.
        version = max(self.asset.version + 1, workflow.time_ns() // 1000)
        self.asset = self.asset.replace(version=version, **changes)
        if self.asset.state != before:
            workflow.upsert_search_attributes([STAGE.value_set(self.asset.state.value)])
        self._show()
        if not workflow.unsafe.is_replaying():
            for each in events:
                ids = {"asset": self.asset.id, "workflow": self.asset.id, "attempt": workflow.info().attempt}
                log.info(each.kind, **ids, **each.detail, **({"actor": each.actor} if each.actor else {}))
        self._saving += 1
        await asyncio.shield(self._save(Save(asset=self.asset, events=events)))

    async def _save(self, save: Save) -> None:
        await workflow.execute_local_activity_method(RecordActivities.save_asset, save, **_CATALOG)
        self._saving -= 1

    def _show(self) -> None:
        workflow.set_current_details(_details(self.asset))


def event(kind: str, actor: str | None = None, **detail: Any) -> Event:
    return Event(at=workflow.now(), kind=kind, actor=actor, detail=detail)


def _details(asset: Asset) -> str:
    lines = [f"**{asset.state}**"]
    if asset.state in BUSY and asset.facts:
        lines.append(f"{asset.facts.seconds:g} s of {asset.facts.kind} {', '.join(asset.facts.rungs)}")
    if asset.state == State.IN_REVIEW:
        lines += [
            "Send the signal `approve` or `reject` with this input. A rejection can add a `reason`.",
            f'```\n{{"revision": "{asset.revision}"}}\n```',
        ]
    if asset.error:
        # The message can quote a stranger's file, and this text is shown as Markdown.
        message = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", asset.error.message)
        lines.append(f"`{asset.error.code}`: {message}")
    if asset.state == State.SUSPENDED:
        lines.append(f"Resume it with `rushes retry {asset.id}`.")
    lines += [f"{kind}: `{url}`" for kind, url in asset.outputs.items()]
    return "\n\n".join(lines)
