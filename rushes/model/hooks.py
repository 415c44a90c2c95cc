"""Where flows join the lifecycle, and the copy of them that a job carries."""

from typing import Annotated, Literal

from pydantic import Field

from rushes.model.base import Model
from rushes.model.profile import Profile

Hook = Literal["after_ingest", "before_review", "on_reject", "on_failure", "after_publish"]
AWAITED: tuple[Hook, ...] = ("after_ingest", "before_review")  # the asset waits for these, and takes their verdict
FlowName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


class Bundle(Model):
    """A flow with all that it names, fixed. Definitions stay JSON text, so a job loads without parsing them."""

    name: str
    flows: dict[str, str]
    profiles: dict[str, Profile] = {}
    judges: bool = False  # it can choose a profile or reject, so encoding waits for it

    @property
    def version(self) -> str:
        return self.fingerprint()[:12]
