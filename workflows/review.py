"""Waiting for a person's decision. Signals and the gateway's update both end in `decide`."""

from temporalio import workflow

from activities.record import RecordActivities
from rushes.model.asset import Act, Decision, Problem, Verified
from rushes.model.errors import Code
from rushes.model.job import Approval
from rushes.model.names import POLICY_ACTOR, TEMPORAL_OPERATOR
from rushes.model.policy import ReviewPolicy
from rushes.model.state import State
from workflows import revising
from workflows.record import Record, decision_event, event
from workflows.steps import failure, within


class HistoryFull(Exception):
    """The run should start afresh from the catalog."""


class Review:
    def __init__(self, record: Record, policy: ReviewPolicy) -> None:
        self._record, self._policy = record, policy

    def is_due(self, source: Verified) -> bool:
        """Whether a review is about to open, be it the policy's own."""
        return not self._has_opened and not self._approval_of(source)

    @property
    def _has_opened(self) -> bool:
        return bool(self._record.asset.decision) or self._record.asset.state == State.IN_REVIEW

    def _approval_of(self, source: Verified) -> Approval | None:
        earlier = self._record.job.approval
        return earlier if earlier and earlier.source_sha256 == source.sha256 else None

    async def wait_for_decision(self, source: Verified, revision: str) -> Decision:
        record = self._record
        if not self._has_opened:
            await self._open(source, revision)
        while not (decision := record.asset.decision):
            if workflow.info().is_continue_as_new_suggested():
                raise HistoryFull
            await self._keep_time(revision)
        # Nothing may be published on a decision that the catalog does not have yet.
        await workflow.wait_condition(lambda: record.saved)
        if decision.approved and record.job.needs_person:
            await record.ask_catalog(RecordActivities.forget_rejection, source.sha256)
            record.job = record.job.replace(needs_person=False)
        return decision

    async def _open(self, source: Verified, revision: str) -> None:
        """Other rungs of an approved source and edit inherit the approval. Anything else is for the policy."""
        record, made = self._record, {"source": source, "revision": revision}
        if earlier := self._approval_of(source):
            given = earlier.decision
            inherited = event("approval_inherited", given.actor, revision=revision, origin=given.revision)
            await record.enter(State.PUBLISHING, inherited, decision=given.replace(revision=revision), **made)
            return
        flag = None if record.job.live else await record.ask_catalog(RecordActivities.find_rejection, source.sha256)
        flags = tuple(filter(None, [record.asset.flag("reported"), flag, record.job.second_review]))
        if self._policy.when == "none" and not flags and not record.job.needs_person:
            decision = Decision(approved=True, revision=revision, actor=POLICY_ACTOR, reason="No review is needed.")
            said = decision_event(decision)
            record.job = record.job.replace(source_fixed=True)
            await record.enter(State.PUBLISHING, said, decision=decision, approvals=(), approvals_needed=0, **made)
        else:
            needed = record.job.approvers
            await record.enter(State.IN_REVIEW, flags=flags, approvals=(), approvals_needed=needed, **made)

    async def _keep_time(self, revision: str) -> None:
        """Wait for a decision, or for whichever comes next of reminder, escalation and expiry."""
        record, policy = self._record, self._policy
        waited = (workflow.now() - record.asset.state_since).total_seconds()
        times = {"expiry": policy.expire_seconds}
        if policy.escalate_seconds and not record.asset.escalated:
            times["escalation"] = policy.escalate_seconds
        times["reminder"] = (waited // policy.remind_seconds + 1) * policy.remind_seconds
        kind = min(times, key=lambda kind: times[kind])

        def woken() -> bool:
            return bool(record.asset.decision) or workflow.info().is_continue_as_new_suggested()

        if await within(max(times[kind] - waited, 0.001), f"review {kind}", woken) or woken():
            return
        if kind == "expiry":
            await self._expire(revision)
        else:
            escalated = record.asset.escalated or kind == "escalation"
            await record.change(event(kind, revision=revision), escalated=escalated)

    async def _expire(self, revision: str) -> None:
        if self._policy.on_expiry == "suspend":
            raise failure(Problem(code=Code.REVIEW_EXPIRED, message=Code.REVIEW_EXPIRED.message))
        reason = Code.REVIEW_EXPIRED.message
        await self.decide(Decision(approved=False, revision=revision, actor=POLICY_ACTOR, reason=reason))

    async def decide(self, decision: Decision, raw: bool = False) -> Problem | None:
        """Count the decision, or return why not. Either way it is recorded."""
        record = self._record
        await record.ready()
        if refusal := self._refusal(decision, raw):
            await record.change(decision_event(decision, "decision_ignored", why=refusal.message))
            return refusal
        decided = decision_event(decision)
        approvals = (*record.asset.approvals, Act(actor=decision.actor, at=workflow.now(), reason=decision.reason))
        if not decision.approved:
            await revising.reject(record, decision, decided)
        elif len(approvals) < record.job.approvers:
            await record.change(decision_event(decision, "approval"), approvals=approvals)
        else:
            record.job = record.job.replace(source_fixed=True)
            flags = revising.answer_report(record)
            state = State.TRANSCODING if record.asset.stage == "proxy" else State.PUBLISHING
            await record.enter(state, decided, decision=decision, approvals=approvals, flags=flags)
        return None

    def _refusal(self, decision: Decision, raw: bool) -> Problem | None:
        asset = self._record.asset
        if raw and not self._policy.raw_signals:
            return Problem(code=Code.FORBIDDEN, message="The policy does not count raw signals.")
        if asset.state != State.IN_REVIEW:
            return Problem(code=Code.WRONG_STATE, message=f"The asset is {asset.state}, not in review.")
        if decision.revision != asset.revision:
            message = f"The decision must name the revision in review, which is {asset.revision}."
            return Problem(code=Code.WRONG_REVISION, message=message)
        if decision.approved and any(_person(each.actor) == _person(decision.actor) for each in asset.approvals):
            return Problem(code=Code.ALREADY_APPROVED, message="You have approved it. Another person must approve too.")
        return revising.unknown_code(self._policy, decision.reason_code)


def _person(actor: str) -> str:
    """A person is one approver, whichever keys act for them."""
    return " ".join(actor.partition(" (via ")[0].casefold().split())


def from_signal(approved: bool, sent: object) -> Decision:
    """Whatever was typed into the CLI or the UI. If it names no revision, it will be ignored."""
    fields = sent if isinstance(sent, dict) else {"revision": sent}
    said = {name: str(fields.get(name) or "")[:2000] for name in ("revision", "reason", "reason_code")}
    return Decision(approved=approved, actor=TEMPORAL_OPERATOR, **said)
