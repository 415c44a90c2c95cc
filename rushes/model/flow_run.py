"""A run of a flow as every interface shows it, and what callers send about one."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue

from rushes.model import limits
from rushes.model.asset import Problem
from rushes.model.base import Model, Strict
from rushes.model.errors import Code, RushesError
from rushes.model.flow import Kind
from rushes.model.hooks import FlowName, Hook
from rushes.model.requests import Cursor, Line, Paragraph, Priority

RunState = Literal["running", "waiting", "succeeded", "failed", "cancelled"]
StepState = Literal["pending", "running", "waiting", "succeeded", "skipped", "handled", "failed", "cancelled"]
UNDER_WAY = ("running", "waiting")
_DEPTH = 64


def encoded(data: Any) -> bytes:
    """Refuses what a workflow could not read back, and would so be stuck on."""
    try:
        text = json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    except ValueError, RecursionError:
        raise RushesError(Code.BAD_INPUT, "A value holds what JSON cannot, such as NaN.") from None
    level = [data] if text.count(b"[") + text.count(b"{") > _DEPTH else []
    for _ in range(_DEPTH):
        nests = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [part for nest in nests for part in nest]):
            return text
    raise RushesError(Code.OVER_LIMIT, f"A value is nested more than {_DEPTH} deep.")


class Lazy(Model):
    model_config = ConfigDict(defer_build=True)  # most processes never meet a flow


class Value(Lazy):
    """JSON, or where it lies in the private store if it is too large for a history."""

    data: Any = None
    key: str | None = None


class Holder(Lazy):
    stored: dict[str, str] = {}  # the fields that are too large to be here, with their keys

    def value(self, field: str) -> Value:
        return Value(data=getattr(self, field), key=self.stored.get(field))

    def holding(self, **values: Value) -> Self:
        keys = self.stored | {field: value.key for field, value in values.items()}
        stored = {field: key for field, key in keys.items() if key}
        return self.replace(stored=stored, **{field: value.data for field, value in values.items()})


class Verdicts(Lazy):
    """What a run asks of the lifecycle. It is done when the run has succeeded, and only at an awaited hook."""

    profile: str | None = None
    second_review: str | None = None
    reject: str | None = None
    reason_code: str | None = None

    def then(self, later: Verdicts) -> Verdicts:
        """A later step cannot take back what an earlier one asked, nor give its rejection another code."""
        first = self.model_dump(exclude_none=True) if self.reject else {}
        gravest = self if self.reject or not (later.reject or later.second_review) else later
        return self.replace(**later.model_dump(exclude_none=True) | first | {"reason_code": gravest.reason_code})


class StepRun(Holder):
    name: str
    kind: Kind
    label: str = ""  # the function, the sub-flow or the prompt
    description: str = ""
    after: tuple[str, ...] = ()  # the steps that it waits for
    state: StepState = "pending"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    output: Any = None
    findings: Any = []
    log: tuple[str, ...] = ()
    error: Problem | None = None  # also the one that a fallback made up for
    chosen: tuple[str, ...] = ()  # the steps that it sent the run to
    choices: tuple[str, ...] = ()  # for the person
    items: int | None = None  # of a foreach
    items_done: int = 0
    sub_run: str | None = None
    verdicts: Verdicts = Field(default_factory=Verdicts)


class FlowRun(Holder):
    id: str
    flow: str
    version: str
    state: RunState = "running"
    tenant: str
    asset_id: str | None = None
    hook: Hook | None = None
    parent: str | None = None  # the run of which it is a sub-flow
    attempt: int = 1
    created_at: datetime
    ended_at: datetime | None = None
    input: Any = None
    output: Any = None
    error: Problem | None = None
    fatal: bool = False  # the error was routed to `fail`
    verdicts: Verdicts = Field(default_factory=Verdicts)
    steps: tuple[StepRun, ...] = ()  # left out of lists
    notice: str | None = None  # why nothing is happening


class FlowRuns(Lazy):
    runs: list[FlowRun]
    cursor: str | None = None


class FlowSummary(Lazy):
    name: str
    version: str = ""
    description: str = ""
    input_schema: dict[str, Any] = {}
    faults: tuple[str, ...] = ()


class NewRun(Strict):
    flow: FlowName
    files: dict[FlowName, Annotated[str, Field(max_length=limits.FLOW_BYTES)]] = Field(
        {}, max_length=limits.SUB_FLOWS, description="Flows as YAML, which go before the operator's of the same name."
    )
    input: dict[str, JsonValue] = {}
    asset_id: Line | None = None
    priority: Priority = 3


class RunQuery(Strict):
    flow: FlowName | None = None
    state: RunState | None = None
    asset_id: Line | None = None
    parent: Line | None = Field(None, description="List the sub-flows of this run.")
    cursor: Cursor | None = None
    limit: int = Field(50, ge=1, le=limits.BULK_ITEMS)


class Resumption(Strict):
    step: Line | None = Field(None, description="Needed if several steps wait.")
    answer: Paragraph = Field("", description="One of the step's choices, if it has any.")


class Rerun(Strict):
    latest: bool = Field(False, description="Start afresh with the flow as the operator has it now.")
