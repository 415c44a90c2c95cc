"""What a worker and a function's process say to each other, as one line of JSON each way."""

from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue

from rushes.model import limits
from rushes.model.asset import Facts
from rushes.model.base import Model, Strict
from rushes.model.function import Finding, Severity


class AssetInfo(Model):
    id: str
    title: str = ""
    revision: str | None = None
    facts: Facts | None = None
    sha256: str | None = None  # this and the next two are of the source
    size: int | None = None
    source_url: str | None = None  # on loopback, until the call ends


class Frame(Model):
    time: float
    path: Path


class Setting(Model):
    """What a call gets besides its input."""

    tenant: str = "default"
    asset: AssetInfo | None = None
    frames: tuple[Frame, ...] = ()
    sound: Path | None = None
    folder: Path = Path()  # the asset keeps the files that are written here


class Context(Setting):
    findings: list[Finding] = Field(default_factory=list)

    def note(
        self,
        kind: str,
        message: str = "",
        start: float | None = None,
        end: float | None = None,
        score: float | None = None,
        severity: Severity = "info",
    ) -> None:
        """Tell the reviewer something. Times are in seconds."""
        self.findings.append(Finding(kind=kind, message=message, start=start, end=end, score=score, severity=severity))


class Request(Setting):
    id: str
    input: dict[str, Any]


class Failure(Strict):
    code: str = ""
    message: str = ""


class Reply(Strict):
    id: str | None = None
    output: JsonValue = None
    findings: list[Finding] = Field([], max_length=limits.FUNCTION_FINDINGS)
    error: Failure | None = None
