"""What the console shows besides assets."""

from datetime import datetime
from typing import Literal

from rushes.model.asset import Asset
from rushes.model.base import Model
from rushes.model.caller import Claim
from rushes.model.function import Finding
from rushes.model.requests import Approvals, Grounds


class Waiting(Model):
    asset: Asset
    claim: Claim | None


class ReviewQueue(Model):
    total: int
    items: list[Waiting]  # the first of them, in the order in which they should be reviewed


class Decisions(Approvals, Grounds):
    """One verdict on several assets."""

    approved: bool


class Inspection(Model):
    findings: list[Finding]
    source: dict[str, str] = {}  # what the probe saw, beyond the asset's facts
    tags: dict[str, str] = {}


class Step(Model):
    """An activity of a run."""

    summary: str
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    queued_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    host: str | None = None
    attempt: int = 1
    failure: str | None = None  # of the latest attempt that failed


class Run(Model):
    steps: list[Step]
    notice: str | None = None  # why steps are missing
    url: str | None = None  # in Temporal UI
