"""A policy says how an asset is reviewed, published and kept, and what happens when something goes wrong."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from rushes.model.base import Strict, parse, read_yaml
from rushes.model.errors import Code, Route
from rushes.model.hooks import FlowName, Hook

Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86400)]
DAY = 86400
REASON_CODE = "[a-z0-9_]{1,40}"
ReasonCode = Annotated[str, Field(pattern=f"^{REASON_CODE}$")]
When = Literal["after", "before", "none"]
Playback = Literal["public", "signed", "encrypted"]

_REASON_CODES = {
    "rights": "Copyright or other rights",
    "sexual": "Sexual content",
    "violence": "Violence",
    "hate": "Hate or harassment",
    "privacy": "Privacy",
    "spam": "Spam or a scam",
    "quality": "Technical quality",
    "other": "Other",
}


class ReviewPolicy(Strict):
    when: When = "after"  # transcoding
    approvers: int = Field(1, ge=1, le=10)
    reason_codes: dict[ReasonCode, str] = _REASON_CODES  # with their labels
    remind_seconds: Seconds = DAY
    escalate_seconds: Seconds | None = None
    expire_seconds: Seconds = 30 * DAY
    on_expiry: Literal["suspend", "reject"] = "suspend"
    raw_signals: bool = True


class PublishPolicy(Strict):
    playback: Playback = "public"
    first_rungs: int | None = Field(None, ge=64)  # rungs up to this size go out first


class Retention(Strict):
    """How long each thing is kept. None is for ever."""

    quarantine_seconds: Seconds | None = None
    superseded_seconds: Seconds | None = DAY  # the published files of a revision that another has replaced
    withdrawn_seconds: Seconds | None = None  # the renditions of a withdrawn asset
    source_seconds: Seconds | None = None  # from publishing


class Policy(Strict):
    review: ReviewPolicy = Field(default_factory=ReviewPolicy)
    publish: PublishPolicy = Field(default_factory=PublishPolicy)
    retention: Retention = Field(default_factory=Retention)
    errors: dict[Code, Route] = Field(default_factory=dict)
    hooks: dict[Hook, FlowName | None] = Field(default_factory=dict)
    attempts: int = Field(10, ge=1)
    refetches: int = Field(1, ge=0, le=10)
    backoff_seconds: Seconds = 1
    heartbeat_seconds: Seconds = 10
    stall_seconds: Seconds = 120
    gpu_wait_seconds: Seconds = 600
    build_wait_seconds: Seconds = 300
    straggler_seconds: Seconds = 20
    overload_seconds: Seconds = 60
    upload_seconds: Seconds = 7 * DAY
    second_sweep_seconds: Seconds = 600

    def route(self, code: Code) -> Route:
        return self.errors.get(code, code.route)

    def overlaid(self, other: Policy | None) -> Self:
        """What was written in `other` wins, field by field."""
        changes = {}
        for name in other.model_fields_set if other else ():
            ours, theirs = getattr(self, name), getattr(other, name)
            if isinstance(theirs, Strict):
                theirs = ours.replace(**{field: getattr(theirs, field) for field in theirs.model_fields_set})
            changes[name] = ours | theirs if isinstance(theirs, dict) else theirs
        return self.replace(**changes)


def load_policy(path: Path | None) -> Policy:
    return parse(Policy, read_yaml(path), path.name) if path else Policy()
