"""What passes between the workflows that run a flow, and their activities."""

import json
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

from pydantic import Field

from rushes.model.asset import Problem
from rushes.model.flow_run import FlowRun, Lazy, Value, Verdicts
from rushes.model.function import INLINE_BYTES, Subject
from rushes.model.hooks import Bundle, Hook

FLOW_WORKFLOW = "Flow"
RUN_QUERY = "run"
RESUME_UPDATE = "resume"
_LINE_LETTERS = 500


def derived_id(owner: str, *parts: object) -> str:
    """The same for the same parts, so that a run which is started again finds what it has done."""
    _, dash, store = owner.partition("-")
    return sha256(json.dumps([owner, *parts]).encode()).hexdigest()[:25] + dash + store


class Place(Lazy):
    """Where a step runs."""

    run_id: str
    root_id: str  # the run that is no sub-flow
    path: str  # such as "screen/scan/7"
    tenant: str
    asset: Subject | None = None
    asset_fields: dict[str, Any] | None = None  # for expressions
    hook: Hook | None = None

    @property
    def asset_id(self) -> str | None:
        return self.asset.id if self.asset else None

    def below(self, part: object) -> Place:
        return self.replace(path=f"{self.path}/{part}")


class Order(Lazy):
    """What a run is started with."""

    place: Place
    flow: str
    input: Value
    bundle: Bundle | None = None  # a sub-flow takes its root's from the catalog
    parent: str | None = None
    occasion: str = ""  # what tells this call of a hook from the asset's others
    priority: int = 3
    timeout_seconds: float | None = None  # of the step, if it is a sub-flow

    def first_record(self, version: str, now: datetime) -> FlowRun:
        place = self.place
        about = {"tenant": place.tenant, "asset_id": place.asset_id, "hook": place.hook}
        run = FlowRun(id=place.run_id, flow=self.flow, version=version, parent=self.parent, created_at=now, **about)
        return run.holding(input=self.input)


class Opened(Lazy):
    run: FlowRun  # as an earlier attempt left it
    bundle: Bundle | None = None  # if the order has none


class Result(Lazy):
    """Of a step, an item or a run."""

    output: Value = Field(default_factory=Value)
    findings: Value = Field(default_factory=lambda: Value(data=[]))
    log: tuple[str, ...] = ()
    verdicts: Verdicts = Field(default_factory=Verdicts)
    error: Problem | None = None  # that a fallback made up for
    chosen: tuple[str, ...] = ()


class Loop(Lazy):
    """A foreach, or the part of it from `start` up to `stop`."""

    place: Place
    step: str  # its definition
    scope: dict[str, Value]
    items: Value
    start: int = 0
    stop: int
    width: int

    @property
    def name(self) -> str:
        return derived_id(self.place.run_id, self.place.path, self.items.fingerprint())


class Part(Lazy):
    """The items of a batch that are done, as the store keeps them."""

    results: dict[int, Result] = {}


class Answering(Lazy):
    actor: str
    step: str | None
    answer: str


def last_lines(log: Sequence[str]) -> tuple[str, ...]:
    """As many as a history may hold."""
    kept, room = [], INLINE_BYTES
    for line in reversed(log):
        if (room := room - len(json.dumps(line[:_LINE_LETTERS]))) < 0:
            break
        kept.append(line[:_LINE_LETTERS])
    return tuple(reversed(kept))
