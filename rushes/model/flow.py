"""The flow language. The JSON Schema for editors is made from these models, so descriptions are for flows' authors."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from rushes.model import limits
from rushes.model.base import Strict
from rushes.model.errors import Code, Route
from rushes.model.function import Reference
from rushes.model.hooks import FlowName
from rushes.model.policy import DAY, REASON_CODE, Seconds

Kind = Literal["call", "flow", "pass", "choice", "split", "suspend", "asset", "return"]
StepName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,47}$")]
Names = StepName | tuple[StepName, ...]
Expression = Annotated[str, Field(pattern="^=", description="JMESPath, after an equals sign.")]
Text = Annotated[str, Field(min_length=1, max_length=2000)]

_CALLING = {"with", "priority", "timeout_seconds"}
_LOOPING = {"foreach", "concurrency", "max_items"}
KINDS: dict[Kind, set[str]] = {  # with the options that go with each
    "call": _CALLING | _LOOPING | {"queue", "wait_seconds", "retry"},
    "flow": _CALLING | _LOOPING,
    "pass": _LOOPING,
    "choice": set(),
    "split": {"key"},
    "suspend": {"timeout_seconds"},
    "asset": set(),
    "return": set(),
}


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


class _Written(Strict):
    model_config = ConfigDict(defer_build=True)  # most processes never meet a flow


class Retry(_Written):
    attempts: int = Field(3, ge=1, le=1000, description="With the first.")
    backoff_seconds: Seconds = Field(1, description="Before the second attempt. It doubles, up to 60 times this.")


class Branch(_Written):
    when: Expression | None = Field(None, description="The last branch can leave it out.")
    then: Names


class Suspend(_Written):
    prompt: Text | None = Field(None, description="Wait for a person, who is shown this.")
    choices: tuple[Annotated[str, Field(min_length=1, max_length=40)], ...] = Field((), max_length=10)
    seconds: Seconds | None = Field(None, description="Wait for so long.")

    @model_validator(mode="after")
    def _person_or_timer(self) -> Self:
        if (self.prompt is None) == (self.seconds is None) or (self.choices and not self.prompt):
            raise ValueError("give either a prompt, with or without choices, or seconds")
        return self


class Effects(_Written):
    """All that a flow can do to an asset. Nothing here approves or publishes."""

    findings: Expression | list[dict[str, JsonValue]] | None = Field(None, description="For the reviewer's timeline.")
    profile: str | None = Field(None, pattern="^[^=]", description="Encode with this named profile.")
    second_review: Text | None = Field(None, description="Ask for one approver more, for this reason.")
    reject: Text | None = Field(None, description="Reject the asset, for this reason.")
    reason_code: str | None = Field(None, pattern=f"^(=|{REASON_CODE}$)", description="For reject or second_review.")
    hold: Text | None = Field(None, description="Put the asset under a legal hold, for this reason.")

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.model_dump(exclude_none=True, exclude={"reason_code"}):
            raise ValueError("give findings, profile, second_review, reject or hold")
        return self


class Action(_Written):
    call: Reference | None = Field(None, description="A function, as NAME or NAME@VERSION.")
    flow: FlowName | None = Field(None, description="A sub-flow.")
    pass_: JsonValue = Field(None, alias="pass", description="The step's output.")
    with_: dict[str, JsonValue] = Field({}, alias="with", description="The input of the function or the sub-flow.")
    queue: str | None = Field(None, pattern="^[A-Za-z0-9_@.-]{1,100}$", description="In place of the function's own.")
    priority: int | None = Field(None, ge=1, le=5, description="1 goes first. By default, the run's.")
    timeout_seconds: Seconds | None = Field(None, description="Of one attempt (an hour), a sub-flow or a prompt.")
    wait_seconds: Seconds | None = Field(None, description="How long the call may wait for a worker.")
    retry: Retry | None = None

    @property
    def written(self) -> set[str]:
        return {name.removesuffix("_") for name in self.model_fields_set}

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if kind in self.written)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        possible = [kind for kind in KINDS if kind in {name.removesuffix("_") for name in type(self).model_fields}]
        if len(found := [kind for kind in possible if kind in self.written]) != 1:
            raise ValueError(f"give exactly one of {', '.join(found or possible)}")
        if self.kind not in ("pass", "return") and getattr(self, self.kind) is None:
            raise ValueError(f"{self.kind} is empty")
        if stray := self.written & set().union(*KINDS.values()) - KINDS[self.kind]:
            raise ValueError(f"{min(stray)} does not go with {self.kind}")
        if self.written & _LOOPING and getattr(self, "foreach", None) is None:
            raise ValueError("foreach needs a list, and concurrency and max_items need foreach")
        return self


class Step(Action):
    description: str | None = Field(None, max_length=500)
    needs: Names = Field((), description="It waits for these, and is skipped if none of them succeeded.")
    if_: Expression | None = Field(None, alias="if", description="It is skipped unless this is true.")
    choice: Annotated[tuple[Branch, ...], Field(min_length=1)] | None = Field(
        None, description="The steps of the first true branch run."
    )
    split: Annotated[dict[StepName, Annotated[int, Field(ge=0)]], Field(min_length=2)] | None = Field(
        None, description="Steps with their weights. One runs, and always the same for an asset."
    )
    key: Expression | None = Field(None, description="What a split is stable for, if not the asset.")
    suspend: Suspend | None = None
    asset: Effects | None = None
    return_: JsonValue = Field(None, alias="return", description="Ends the run with this output.")
    foreach: Expression | list[JsonValue] | None = Field(None, description="Run it for each `item` of this list.")
    concurrency: int = Field(10, ge=1, le=1000, description="Items at once.")
    max_items: int = Field(10_000, ge=1, le=limits.FOREACH_ITEMS, description="A longer list fails the step.")
    fallback: Action | None = Field(None, description="Gives the output if the step, or an item, fails.")
    errors: dict[Code, Route | StepName] = Field({}, description="By error code: retry, suspend, fail, or a step.")

    @property
    def handlers(self) -> dict[Code, str]:
        return {code: name for code, name in self.errors.items() if name not in list(Route)}

    @property
    def targets(self) -> tuple[str, ...]:
        """The steps that run only if this one sends the run there."""
        chosen = (name for branch in self.choice or () for name in listed(branch.then))
        return (*chosen, *(self.split or ()), *self.handlers.values())


class Flow(_Written):
    description: str | None = Field(None, max_length=2000)
    inputs: dict[str, dict[str, JsonValue]] = Field({}, description="JSON Schemas. A default makes one optional.")
    timeout_seconds: Seconds = Field(30 * DAY, description="The run fails if it lasts longer.")
    steps: dict[StepName, Step] = Field(min_length=1, max_length=limits.FLOW_STEPS)

    @property
    def input_schema(self) -> dict[str, Any]:
        required = [name for name, schema in self.inputs.items() if "default" not in schema]
        return {"type": "object", "properties": self.inputs, "required": required, "additionalProperties": False}

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: schema["default"] for name, schema in self.inputs.items() if "default" in schema}

    def definition(self) -> str:
        """Without comments and layout, which so make no new version."""
        return self.model_dump_json(by_alias=True, exclude_unset=True)


@lru_cache(maxsize=256)
def defined(definition: str) -> Flow:
    return Flow.model_validate_json(definition)
