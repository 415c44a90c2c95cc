"""What callers send to the gateway."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Field, StringConstraints, Tag, model_validator

from rushes.model import limits
from rushes.model.base import Strict
from rushes.model.profile import Profile


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _hex(length: int) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, to_lower=True, pattern=rf"^\s*[0-9a-fA-F]{{{length}}}\s*$")


def _profile_form(value: Any) -> str:
    return "name" if isinstance(value, str) else "inline"


Line = Annotated[str, Field(max_length=500), AfterValidator(_storable)]
Paragraph = Annotated[str, Field(max_length=2000), AfterValidator(_storable)]
ProfileChoice = Annotated[
    Annotated[Line, Tag("name")] | Annotated[Profile, Tag("inline")], Discriminator(_profile_form)
]


class SourceRequest(Strict):
    url: str | None = Field(None, max_length=8192, description="An http, https or s3 URL to fetch.")
    size: int | None = Field(None, ge=0, le=limits.SOURCE_BYTES, description="Bytes that you will upload.")
    sha256: Annotated[str, _hex(64)] | None = None
    md5: Annotated[str, _hex(32)] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.url is not None and self.size is not None:
            raise ValueError("give either url or size, not both")
        return self


class Subtitles(Strict):
    text: str = Field(max_length=limits.ATTACHMENT_BYTES, description="SRT or WebVTT.")
    language: Line = "und"
    label: Line = ""


class NewAsset(SourceRequest):
    title: Line = ""
    profile: ProfileChoice = "default"
    priority: int = Field(3, ge=1, le=5)
    subtitles: tuple[Subtitles, ...] = Field((), max_length=limits.TRACKS)

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        if self.url is None and self.size is None:
            raise ValueError("give the url to fetch, or the size of the upload")
        return self


class Verdict(Strict):
    revision: Line = Field(description="The revision that was seen.")
    reason: Paragraph = ""
