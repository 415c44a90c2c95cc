"""Recording a live stream: what the caller asks for, and what came of it."""

from typing import Literal

from pydantic import Field

from rushes.model import limits
from rushes.model.base import Model, Strict

LONGEST = limits.SECONDS - 60  # a recording ends a little past its limit, and must still be a source that is taken
Ending = Literal["stopped", "limit", "quota", "ended", "gone"]


class Recording(Strict):
    seconds: float | None = Field(None, gt=0, le=limits.SECONDS, description="Stop when so much has been recorded.")
    wait_seconds: float = Field(
        60, ge=0, le=limits.SECONDS, description="How long to wait for the stream to begin, or to come back."
    )

    @property
    def limit(self) -> float:
        return min(self.seconds or LONGEST, LONGEST)


class Recorded(Model):
    ending: Ending
    seconds: float
    gaps: int
    size: int
