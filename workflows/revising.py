"""The commands that start a new revision, or end the live one. Each changes the record before its first wait."""

from typing import Any

from rushes.model import limits
from rushes.model.asset import Asset, Problem
from rushes.model.errors import Code
from rushes.model.job import Edit, Revise
from rushes.model.state import AT_REST, State
from workflows.record import Record, event

_NOTHING_PUBLIC: dict[str, Any] = {"live_revision": None, "public_keys": {}, "outputs": {}}


def is_publishing(asset: Asset) -> bool:
    """Suspended counts too: some of its files may be public."""
    return asset.state not in AT_REST and asset.decision is not None


def refusal(record: Record, command: Revise) -> Problem | None:
    asset = record.asset
    if asset.deleted:
        return Problem(code=Code.NOT_FOUND, message=Code.NOT_FOUND.message)
    if not asset.source:
        return Problem(code=Code.WRONG_STATE, message=f"The asset is {asset.state}, and has no verified source.")
    if is_publishing(asset):
        return Problem(code=Code.WRONG_STATE, message="The asset is being published. Wait for that, or cancel it.")
    if len(_edit(record, command).captions) > limits.TRACKS:
        return Problem(code=Code.OVER_LIMIT, message=f"An asset has {limits.TRACKS} captions at most.")
    return None


def _edit(record: Record, command: Revise) -> Edit:
    """Changes add up while a revision is under way. One that was rejected, failed or cancelled is forgotten."""
    job = record.job
    return command.applied_to(job.live.edit if job.live and record.asset.state in AT_REST else job.edit)


async def revise(record: Record, command: Revise) -> None:
    record.job = record.job.with_edit(_edit(record, command))
    changed = [name for name in ("profile", "caption", "poster") if getattr(command, name)]
    said = event("revise", command.actor, changed=changed)
    await record.enter(State.TRANSCODING, said, revision=None, decision=None, entries={})


async def withdraw(record: Record, actor: str) -> None:
    """The asset is left as its live revision was, with its private files. A revision under way is dropped."""
    back: dict[str, Any] = {}
    if live := record.job.live:
        record.job = record.job.with_edit(live.edit).replace(live=None)
        back = {name: getattr(live, name) for name in ("decision", "entries", "facts", "notes")}
        back["revision"] = live.decision.revision
    await record.enter(State.WITHDRAWN, event("withdraw", actor), **back, **_NOTHING_PUBLIC)


async def delete(record: Record, actor: str) -> None:
    """What remains is the audit trail, and a row that makes a repeated create or a late command harmless."""
    asset = record.asset
    record.job = record.job.replace(live=None)
    state = State.WITHDRAWN if asset.live_revision else asset.state if asset.state in AT_REST else State.CANCELLED
    await record.change(
        event("delete", actor),
        state=state,
        sequence=asset.sequence + 1,
        deleted=True,
        tidying=True,
        title="",
        error=None,
        revision=None,
        entries={},
        **_NOTHING_PUBLIC,
    )
