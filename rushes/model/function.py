"""What passes between a flow and a function. Running workflows and deployed workers depend on these names."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from rushes.model.asset import Asset, Facts, Verified
from rushes.model.base import Model, Strict
from rushes.model.hosting import NAME
from rushes.model.hosting import Reference as Reference
from rushes.model.job import Job
from rushes.model.names import Queue
from rushes.model.profile import Trim
from rushes.model.state import State

CALL_WORKFLOW = "Call"
QUEUE_PREFIX = "fn-"
CALL_ACTIVITY = "call_function"  # takes a Call and gives an Outcome, whichever the function
FINDINGS_IN_OUTCOME = 100
FINDINGS_IN_PAGE = 10_000
INLINE_BYTES = 4096

FunctionName = Annotated[str, Field(pattern=f"^{NAME}$")]
Version = Annotated[int, Field(ge=1, le=999_999)]
Severity = Literal["info", "warning"]

# Every worker that runs ffmpeg serves these, in the same slots as its encodes.
BUILT_IN = frozenset({"analyze", "transcribe", "label", "lab-trial", "lab-report"})


class FunctionId(NamedTuple):
    name: str
    version: int = 1

    @classmethod
    def of(cls, reference: str) -> FunctionId:
        """A bare name is version 1, so deploying another version never changes what a flow calls."""
        name, _, version = reference.partition("@")
        return cls(name, int(version or 1))

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def queue(self) -> str:
        return Queue.CPU.value if self.name in BUILT_IN else f"{QUEUE_PREFIX}{self}"


class Finding(Strict):
    """Something for the reviewer to know. Times are seconds of the revision; without one, it is about the whole."""

    kind: str = Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")
    message: str = Field("", max_length=1000)
    start: float | None = Field(None, ge=0)
    end: float | None = Field(None, ge=0)
    score: float | None = None
    severity: Severity = "info"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end is not None and (self.start is None or self.end < self.start):
            raise ValueError("end needs a start that is not after it")
        return self


class Subject(Model):
    """The asset that a call is about."""

    id: str
    title: str = ""
    generation: int = 1  # of its source
    source: Verified | None = None  # None before it is verified, and after it is erased
    revision: str | None = None
    swept: bool = False  # the revision's files are gone, or are going
    facts: Facts | None = None
    trim: Trim = Field(default_factory=Trim)

    @classmethod
    def of(cls, asset: Asset, job: Job) -> Subject:
        return cls(
            id=asset.id,
            title=asset.title,
            generation=asset.intake.generation,
            source=None if asset.source_erased else asset.source,
            revision=asset.revision,
            swept=asset.state in (State.REJECTED, State.FAILED, State.CANCELLED),
            facts=asset.facts,
            trim=job.profile.trim,
        )


class Call(Model):
    function: Reference
    input: dict[str, JsonValue] = {}
    input_key: str | None = None  # of JSON in the private store, in place of `input`
    # If set, an output or a list of findings over INLINE_BYTES is stored in this folder, and so stays out of histories.
    folder: str | None = None
    tenant: str
    asset: Subject | None = None
    # Where in which flow, such as "screen/scan". On an asset, a call's findings replace the last under that name.
    step: str
    run: str | None = None  # the flow's run at the top


class Outcome(Model):
    output: JsonValue = None
    findings: tuple[Finding, ...] = ()  # the first FINDINGS_IN_OUTCOME, warnings first; the store has all
    output_key: str | None = None  # in place of `output`
    findings_key: str | None = None  # in place of `findings`, and with all of them
    files: tuple[str, ...] = ()  # that it wrote, and that the asset now keeps
    log: tuple[str, ...] = ()  # its last lines


class Signature(Model):
    """A function as it is listed, and as flows are checked against it."""

    name: FunctionName
    version: Version = 1
    description: str = ""
    input_schema: dict[str, Any] = {"type": "object"}  # JSON Schema 2020-12
    output_schema: dict[str, Any] = {}
    queue: str = ""
    rate_limit: float | None = None  # calls a second, over all its workers
    workers: int = 0

    @property
    def id(self) -> FunctionId:
        return FunctionId(self.name, self.version)


class CallRequest(Strict):
    input: dict[str, JsonValue] = {}
    asset_id: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,100}$")
    timeout_seconds: float = Field(60, gt=0, le=3600)


class DirectCall(Model):
    call: Call
    timeout_seconds: float
    served: bool  # a worker was seen on its queue


class Noted(Finding):
    """A finding, and who made it."""

    step: str
    function: str = ""  # none if a flow wrote it itself


class FindingsQuery(Strict):
    cursor: str | None = Field(None, max_length=10_000)
    limit: int = Field(1000, ge=1, le=FINDINGS_IN_PAGE)


class Findings(Model):
    findings: list[Noted]  # those about the whole first, then in order of time
    files: dict[str, int]  # the sizes of what functions wrote, on the first page
    cursor: str | None = None
