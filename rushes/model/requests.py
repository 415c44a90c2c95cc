"""What callers send to the gateway."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AwareDatetime, Discriminator, Field, StringConstraints, Tag, model_validator

from rushes.model import limits
from rushes.model.base import Strict
from rushes.model.caller import Role
from rushes.model.errors import Code
from rushes.model.policy import When
from rushes.model.profile import Profile
from rushes.model.recording import Recording
from rushes.model.state import State


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _small(metadata: dict[str, str]) -> dict[str, str]:
    if sum(len(f"{name}={value}".encode()) for name, value in metadata.items()) > limits.METADATA_BYTES:
        raise ValueError(f"must not be over {limits.METADATA_BYTES // 2**10} KiB")
    return metadata


def _plausible(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 2100:
        raise ValueError("must lie in the years 2000 to 2099")
    return moment


def _hex(length: int) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, to_lower=True, pattern=rf"^\s*[0-9a-fA-F]{{{length}}}\s*$")


def _profile_form(value: Any) -> str:
    return "name" if isinstance(value, str) else "inline"


Line = Annotated[str, Field(max_length=500), AfterValidator(_storable)]
Paragraph = Annotated[str, Field(max_length=2000), AfterValidator(_storable)]
Moment = Annotated[AwareDatetime, AfterValidator(_plausible)]
Metadata = Annotated[dict[str, str], AfterValidator(_small)]
Priority = Annotated[int, Field(ge=1, le=5, description="1 goes first; 5 is idle work.")]
# A count in the pattern would repeat all of Unicode's letters so many times, which is slow to compile.
BatchName = Annotated[str, Field(pattern=r"^\w[\w .:@+-]*$", max_length=200)]
Cursor = Annotated[str, Field(pattern=r"^[0-9a-z_-]{1,100}$")]
ProfileChoice = Annotated[
    Annotated[Line, Tag("name")] | Annotated[Profile, Tag("inline")], Discriminator(_profile_form)
]


class SourceRequest(Strict):
    url: str | None = Field(
        None, max_length=8192, description="An http, https or s3 URL to fetch, or a stream to record."
    )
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
    priority: Priority = 3
    external_id: Line | None = Field(None, description="Your own id for it. It need not be unique.")
    metadata: Metadata = {}
    batch: BatchName | None = None
    store: Line | None = Field(None, description="One of the named stores that the tenant may use.")
    subtitles: tuple[Subtitles, ...] = Field((), max_length=limits.TRACKS)
    release_at: Moment | None = Field(None, description="It is not published before this time.")
    review: When | None = Field(None, description="In place of the policy's. This needs the admin role.")
    record: Recording | None = Field(None, description="The url is a live stream: RTMP, SRT or HLS.")

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        if self.url is None and self.size is None:
            raise ValueError("give the url to fetch, or the size of the upload")
        if self.record and (self.url is None or self.sha256 or self.md5):
            raise ValueError("a recording takes a url, and no checksum")
        return self


class Reason(Strict):
    reason: Paragraph = ""


class Grounds(Reason):
    reason_code: Line = Field("", description="One of the policy's `review.reason_codes`.")


class Verdict(Grounds):
    revision: Line = Field(description="The revision that was seen.")


class ReleaseTime(Strict):
    release_at: Moment | None = Field(None, description="Null publishes it as soon as it is approved.")


class PlaybackRequest(Strict):
    seconds: int = Field(4 * 3600, ge=1, le=7 * 86400, description="It must outlast the viewing.")


class Changes(Strict):
    """What is left out stays as it is. The metadata is replaced as a whole."""

    title: Line | None = None
    priority: Priority | None = None
    external_id: Line | None = None
    metadata: Metadata | None = None


class Reencode(Strict):
    profile: ProfileChoice


class Selection(Strict):
    batch: BatchName | None = None
    external_id: Line | None = None
    error_code: Code | None = None
    since: AwareDatetime | None = Field(None, description="It entered its present state at this time or later.")
    until: AwareDatetime | None = Field(None, description="It entered its present state before this time.")
    cursor: Cursor | None = None


class Query(Selection):
    state: State | None = None
    search: Line | None = Field(None, description="Each word is part of the title, or an id, external_id or batch.")
    limit: int = Field(50, ge=1, le=limits.BULK_ITEMS)


class Seen(Strict):
    asset_id: Line
    revision: Line


class Approvals(Strict):
    items: tuple[Seen, ...] = Field(min_length=1, max_length=limits.BULK_ITEMS)


class TicketRequest(Strict):
    seconds: int = Field(3600, ge=1, le=86400)


class DirectRequest(Strict):
    multipart: bool | None = Field(None, description="By default, for files over 64 MiB.")


class NewKey(Strict):
    name: Line = Field(min_length=1, description="Recorded with the key's decisions.")
    roles: frozenset[Role] = Field(min_length=1)


class NewWebhook(Strict):
    url: Paragraph
