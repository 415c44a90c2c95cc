"""The commands that start a revision or a review, or end the live one. Each changes the record before it waits."""

from typing import Any

from temporalio import workflow

from rushes.model import limits
from rushes.model.asset import Asset, Decision, Event, Flag, Problem
from rushes.model.errors import Code
from rushes.model.job import Edit, Remark, Revise
from rushes.model.policy import ReviewPolicy
from rushes.model.state import AT_REST, State
from workflows.record import Record, event

_NO_SOURCE = Problem(
    code=Code.WRONG_STATE, message="A retention rule has erased the source, so nothing can be encoded."
)


def is_publishing(asset: Asset) -> bool:
    """Suspended counts too: some of its files may be public."""
    return asset.state not in AT_REST and asset.decision is not None


def refusal(record: Record, command: Revise) -> Problem | None:
    asset = record.asset
    if asset.deleted:
        return Problem(code=Code.NOT_FOUND, message=Code.NOT_FOUND.message)
    if not asset.source:
        return Problem(code=Code.WRONG_STATE, message=f"The asset is {asset.state}, and has no verified source.")
    if asset.source_erased:
        return _NO_SOURCE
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
    record.job = record.job.replace(profile_fixed=record.job.profile_fixed or bool(command.profile))
    if command.offer:
        record.job = record.job.replace(offers=(*record.job.offers, command.offer))
    stored = record.asset.rendition_bytes + command.size  # the sweep counts it again
    changed = [name for name in ("profile", "caption", "poster") if getattr(command, name)]
    await encode_again(record, event("revise", command.actor, changed=changed), rendition_bytes=stored)


async def encode_again(record: Record, *events: Event, **changes: Any) -> None:
    await record.enter(State.TRANSCODING, *events, revision=None, decision=None, entries={}, **changes)


def _back_to_live(record: Record) -> dict[str, Any]:
    """The changes that leave the asset as its live revision was. A revision under way is dropped."""
    if not (live := record.job.live):
        return {}
    record.job = record.job.with_edit(live.edit)
    back = {name: getattr(live, name) for name in ("decision", "stage", "entries", "facts", "notes")}
    return back | {"revision": live.decision.revision}


def _end_live(record: Record) -> dict[str, Any]:
    record.job = record.job.replace(live=None, approved_proxy=None, superseded={}, needs_person=True, contested=False)
    return {"live_revision": None, "public_keys": {}, "outputs": {}}


async def withdraw(record: Record, actor: str) -> None:
    """Its private files stay."""
    await record.enter(State.WITHDRAWN, event("withdraw", actor), **_back_to_live(record), **_end_live(record))


async def reject(record: Record, decision: Decision, *events: Event) -> None:
    """A live revision goes on serving, unless it is the one that was rejected, or the review is about a report."""
    ends = record.job.contested or record.asset.live_revision in (None, decision.revision)
    changes = _end_live(record) if ends else {}
    if revision := decision.revision or None:  # a flow can reject before there is one
        record.job = record.job.replace(quarantined=record.job.quarantined | {revision: workflow.now()})
    await record.enter(State.REJECTED, *events, decision=decision, revision=revision, **changes)


def _is_reported(asset: Asset) -> bool:
    return bool(asset.live_revision and asset.flag("reported"))


def answer_report(record: Record) -> tuple[Flag, ...]:
    """The flags after an approval. That of a correction leaves the report open until the correction is live."""
    asset = record.asset
    correcting = _is_reported(asset) and asset.revision != asset.live_revision
    record.job = record.job.replace(contested=correcting)
    return asset.flags if correcting else asset.flags_but("reported")


def reopen_refusal(asset: Asset) -> Problem | None:
    if asset.deleted:
        return Problem(code=Code.NOT_FOUND, message=Code.NOT_FOUND.message)
    stranded = asset.source_erased and not asset.live_revision  # no re-encode can bring it back
    if asset.state not in (AT_REST if _is_reported(asset) or stranded else (State.REJECTED, State.WITHDRAWN)):
        return Problem(
            code=Code.WRONG_STATE, message=f"The asset is {asset.state}, not rejected, withdrawn or reported."
        )
    return _NO_SOURCE if asset.source_erased and not asset.revision else None


async def reopen(record: Record, remark: Remark) -> None:
    """A reported asset goes on serving meanwhile. Renditions that were erased are made again."""
    said = event("reopen", remark.actor, reason=remark.reason)
    changes = _back_to_live(record) if _is_reported(record.asset) else {}
    record.job = record.job.replace(needs_person=True, contested=_is_reported(record.asset))
    if changes or record.asset.revision:
        changes |= {"decision": None, "approvals": (), "approvals_needed": record.job.approvers}
        await record.enter(State.IN_REVIEW, said, **changes)
    else:
        await encode_again(record, said)


def unknown_code(policy: ReviewPolicy, reason_code: str) -> Problem | None:
    if not reason_code or reason_code in policy.reason_codes:
        return None
    return Problem(code=Code.INVALID_REQUEST, message=f"reason_code: must be one of {', '.join(policy.reason_codes)}.")


async def report(record: Record, remark: Remark) -> None:
    """However many reports come, the asset has one flag for them. The audit trail has each."""
    asset = record.asset
    count = earlier.count + 1 if (earlier := asset.flag("reported")) else 1
    flag = Flag(kind="reported", message=remark.reason or "Reported.", reason_code=remark.reason_code, count=count)
    said = event("report", remark.actor, reason=remark.reason, reason_code=remark.reason_code)
    await record.change(said, flags=(*(each for each in asset.flags if each is not earlier), flag))


async def delete(record: Record, actor: str) -> None:
    """What remains is the audit trail, and a row that makes a repeated create or a late command harmless."""
    asset = record.asset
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
        flags=(),
        **_end_live(record),
    )
