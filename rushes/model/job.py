"""What an asset's workflow is started with, and the commands that it takes."""

from datetime import datetime
from typing import Any, Literal, Self

from rushes.model.asset import Asset, Decision, Event, Facts, Flag, Intake, Problem, Stage
from rushes.model.base import Model
from rushes.model.hooks import Bundle, Hook
from rushes.model.policy import Policy
from rushes.model.profile import Profile


class Caption(Model):
    """A subtitle file that came with the source, stored as an attachment."""

    sha256: str
    language: str
    label: str = ""


class Poster(Model):
    """A picture in place of the frame that Rushes picks, stored as an attachment."""

    sha256: str
    size: int
    suffix: Literal["jpg", "png"]


class Edit(Model):
    """What a revision is made from, besides the source."""

    profile: Profile
    captions: tuple[Caption, ...] = ()
    poster: Poster | None = None

    def attachments(self) -> set[str]:
        """By their hashes."""
        named = {each.sha256 for each in (*self.captions, self.poster) if each}
        mark = self.profile.watermark
        return named | {mark.image.removeprefix("sha256:")} if mark else named

    def but_rungs(self) -> dict[str, object]:
        unseen: dict[str, Any] = {"video": {"rungs"}, "reuse": True, "pool": True}
        return self.model_dump(include=set(Edit.model_fields), exclude={"profile": unseen})


class Approval(Model):
    """What a decision covers."""

    edit: Edit
    source_sha256: str
    decision: Decision


class Live(Approval):
    """The revision that is being served, remembered while another is under way."""

    since: datetime
    stage: Stage
    entries: dict[str, str]
    facts: Facts | None
    notes: tuple[str, ...]


class SecondSweep(Model):
    sequence: int  # of the state that it is for
    at: datetime


class Job(Edit):
    asset_id: str
    policy: Policy
    live: Live | None = None
    approved_proxy: Approval | None = None
    needs_person: bool = False  # it was reopened or taken down, so neither the policy nor an old approval will do
    contested: bool = False  # the live revision is under review for a report, until it is cleared, replaced or down
    source_fixed: bool = False  # a revision has been approved, so no other source may take its place
    offers: tuple[str, ...] = ()  # that were accepted, and whose files are not yet among the attachments
    quarantined: dict[str, datetime] = {}  # revisions, and since when
    superseded: dict[str, datetime] = {}  # revisions that are still public beside the live one
    cleared: tuple[str, ...] = ()  # origins that have had a takedown, and no second sweep since
    second_sweep: SecondSweep | None = None
    flows: dict[Hook, Bundle] = {}
    hooked: dict[Hook, str] = {}  # the latest occasion on which each has run
    profile_fixed: bool = False  # a person has chosen it since, so no flow may
    second_review: Flag | None = None  # a flow has asked for it, and it holds for later revisions too
    commands: tuple[str, ...] = ()  # the last updates that made a change; Temporal can lose the task that ran one

    @property
    def approvers(self) -> int:
        """If people are asked. Where the policy would ask none, their review is the second."""
        return self.policy.review.approvers + bool(self.second_review and self.policy.review.when != "none")

    @property
    def approval(self) -> Approval | None:
        """An earlier one that covers the present edit."""
        earlier = None if self.needs_person else self.live or self.approved_proxy
        return earlier if earlier and earlier.edit.but_rungs() == self.but_rungs() else None

    @property
    def edit(self) -> Edit:
        return Edit(profile=self.profile, captions=self.captions, poster=self.poster)

    def with_edit(self, edit: Edit) -> Self:
        return self.replace(**dict(edit))


class Retry(Model):
    """Resume a suspended asset. What `intake` sets replaces what the asset had."""

    actor: str
    intake: Intake
    flows: dict[Hook, Bundle] = {}  # in place of the job's


class Revise(Model):
    """Make a new revision. A caption replaces the first of its language and, if it has one, its label."""

    actor: str
    profile: Profile | None = None
    caption: Caption | None = None
    poster: Poster | None = None
    offer: str | None = None  # where its files wait
    size: int = 0  # of those

    def applied_to(self, edit: Edit) -> Edit:
        captions = edit.captions
        if new := self.caption:
            same = [old for old in captions if old.language == new.language and new.label in ("", old.label)]
            if same:
                new = new.replace(label=same[0].label)
            captions = tuple(new if old is same[0] else old for old in captions) if same else (*captions, new)
        return Edit(profile=self.profile or edit.profile, captions=captions, poster=self.poster or edit.poster)


class Amend(Model):
    actor: str
    title: str | None = None
    priority: int | None = None


class Remark(Model):
    """A command that comes with no more than its reason."""

    actor: str
    reason: str = ""
    reason_code: str = ""


class Schedule(Model):
    actor: str
    release_at: datetime | None


class Save(Model):
    asset: Asset
    events: tuple[Event, ...] = ()
    job: Job | None = None  # if it may differ from the catalog's
    follows: int = 0  # the version that it was made from


class Handover(Model):
    """Signals that a stale run took and could not act on. Nobody waits for their answer, so nobody repeats them."""

    uploaded: int = 0  # the generation
    stop: bool = False  # of a recording
    decisions: tuple[Decision, ...] = ()


class Answer(Model):
    """The reply to a command. A refusal is no failure of the update, because it is recorded too."""

    asset: Asset
    refusal: Problem | None = None
