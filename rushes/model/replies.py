"""What the gateway answers with, besides assets."""

from datetime import datetime
from typing import Any, Literal

from rushes.model.asset import Act, Problem
from rushes.model.base import Model
from rushes.model.state import State


class Offset(Model):
    offset: int
    size: int
    expires_at: datetime | None = None  # while it is unfinished


class Ticket(Model):
    token: str
    upload_url: str
    expires_at: datetime


class Part(Model):
    """PUT `size` bytes of the file, from `offset` on, to `url`."""

    number: int
    offset: int
    size: int
    url: str


class DirectUpload(Model):
    parts: tuple[Part, ...]  # the first of those that the store lacks
    missing: int
    expires_at: datetime


class Batch(Model):
    name: str
    waiting: int  # for an upload or a reviewer
    running: int
    done: int
    failed: int
    states: dict[State, int]


class Outcome(Model):
    asset_id: str
    state: State | None = None
    error: Problem | None = None


class Outcomes(Model):
    outcomes: list[Outcome]
    cursor: str | None = None


class Usage(Model):
    tenant: str
    stored_bytes: int
    quota_bytes: int | None
    media_seconds: float
    assets: dict[State, int]


class Publishing(Model):
    paused: bool
    tenant: Act | None  # the tenant's own pause
    operator: Act | None  # the pause of all tenants


class SignedUrls(Model):
    urls: dict[str, str]
    expires_at: datetime


class Webhook(Model):
    id: str
    url: str
    enabled: bool = True
    secret: str | None = None  # shown once, when the webhook is made


class Delivery(Model):
    id: str  # the webhook-id header, the same in every attempt
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    last_result: str | None
    next_attempt_at: datetime | None
    payload: dict[str, Any]


class Deliveries(Model):
    deliveries: list[Delivery]
    cursor: str | None = None
