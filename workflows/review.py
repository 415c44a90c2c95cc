"""Waiting for a person's decision. Signals and the gateway's update both end in `decide`."""

from datetime import timedelta

from temporalio import workflow

from rushes.model.asset import Decision, Problem, Verified
from rushes.model.errors import Code
from rushes.model.names import TEMPORAL_OPERATOR
from rushes.model.policy import ReviewPolicy
from rushes.model.state import State
from workflows.record import Record, event
from workflows.steps import failure, within

POLICY_ACTOR = "policy"


class HistoryFull(Exception):
    """The run should start afresh from the catalog."""


class Review:
    def __init__(self, record: Record, policy: ReviewPolicy) -> None:
        self._record, self._policy = record, policy

    async def wait_for_decision(self, source: Verified, revision: str) -> Decision:
        record, policy = self._record, self._policy
        if not record.asset.decision:
            await self._open(source, revision)
        expiry = record.asset.state_since + timedelta(seconds=policy.expire_seconds)
        while not (decision := record.asset.decision):
            if workflow.info().is_continue_as_new_suggested():
                raise HistoryFull
            if (left := (expiry - workflow.now()).total_seconds()) <= 0:
                await self._expire(revision)
            elif not await self._woken(min(left, policy.remind_seconds)) and left > policy.remind_seconds:
                await record.change(event("reminder", revision=revision))
        # Nothing may be published on a decision that the catalog does not have yet.
        await workflow.wait_condition(lambda: record.saved)
        return decision

    async def _open(self, source: Verified, revision: str) -> None:
        """Other rungs of the live revision's source and edit inherit its approval. Anything else is reviewed."""
        job, made = self._record.job, {"source": source, "revision": revision}
        if job.live and (job.live.source_sha256, job.live.edit.but_rungs()) == (source.sha256, job.but_rungs()):
            given = job.live.decision
            inherited = event("approval_inherited", given.actor, revision=revision, origin=given.revision)
            await self._record.enter(State.PUBLISHING, inherited, decision=given.replace(revision=revision), **made)
        else:
            await self._record.enter(State.IN_REVIEW, **made)

    async def _woken(self, seconds: float) -> bool:
        return await within(
            seconds,
            "review reminder or expiry",
            lambda: bool(self._record.asset.decision) or workflow.info().is_continue_as_new_suggested(),
        )

    async def _expire(self, revision: str) -> None:
        if self._policy.on_expiry == "suspend":
            raise failure(Problem(code=Code.REVIEW_EXPIRED, message=Code.REVIEW_EXPIRED.message))
        reason = Code.REVIEW_EXPIRED.message
        await self.decide(Decision(approved=False, revision=revision, actor=POLICY_ACTOR, reason=reason))

    async def decide(self, decision: Decision, raw: bool = False) -> Problem | None:
        """Count the decision, or return why not. Either way it is recorded."""
        await self._record.ready()
        said = decision.model_dump(exclude={"actor"})
        if refusal := self._refusal(decision, raw):
            await self._record.change(event("decision_ignored", decision.actor, **said, why=refusal.message))
        else:
            state = State.PUBLISHING if decision.approved else State.REJECTED
            await self._record.enter(state, event("decision", decision.actor, **said), decision=decision)
        return refusal

    def _refusal(self, decision: Decision, raw: bool) -> Problem | None:
        asset = self._record.asset
        if raw and not self._policy.raw_signals:
            return Problem(code=Code.FORBIDDEN, message="The policy does not count raw signals.")
        if asset.state != State.IN_REVIEW:
            return Problem(code=Code.WRONG_STATE, message=f"The asset is {asset.state}, not in review.")
        if decision.revision != asset.revision:
            message = f"The decision must name the revision in review, which is {asset.revision}."
            return Problem(code=Code.WRONG_REVISION, message=message)
        return None


def from_signal(approved: bool, sent: object) -> Decision:
    """Whatever was typed into the CLI or the UI. If it names no revision, it will be ignored."""
    fields = sent if isinstance(sent, dict) else {"revision": sent}
    revision, reason = (str(fields.get(name) or "")[:2000] for name in ("revision", "reason"))
    return Decision(approved=approved, revision=revision, actor=TEMPORAL_OPERATOR, reason=reason)
