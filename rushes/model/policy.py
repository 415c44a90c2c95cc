"""A policy says how an asset is reviewed, and what happens when something goes wrong."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from rushes.model.base import Strict, parse, read_yaml
from rushes.model.errors import Code, Route

Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86400)]
DAY = 86400


class ReviewPolicy(Strict):
    remind_seconds: Seconds = DAY
    expire_seconds: Seconds = 30 * DAY
    on_expiry: Literal["suspend", "reject"] = "suspend"
    raw_signals: bool = True


class Policy(Strict):
    review: ReviewPolicy = Field(default_factory=ReviewPolicy)
    errors: dict[Code, Route] = Field(default_factory=dict)
    attempts: int = Field(10, ge=1)
    refetches: int = Field(1, ge=0, le=10)
    backoff_seconds: Seconds = 1
    heartbeat_seconds: Seconds = 10
    stall_seconds: Seconds = 120
    gpu_wait_seconds: Seconds = 600
    upload_seconds: Seconds = 7 * DAY

    def route(self, code: Code) -> Route:
        return self.errors.get(code, code.route)


def load_policy(path: Path | None) -> Policy:
    return parse(Policy, read_yaml(path), path.name) if path else Policy()
