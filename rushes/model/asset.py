"""An asset as every interface shows it, and its audit trail."""

from datetime import datetime
from typing import Any, Literal, Self

from rushes.model.base import Model
from rushes.model.errors import Code
from rushes.model.policy import Playback
from rushes.model.recording import Recording
from rushes.model.state import AT_REST, State

Stage = Literal["proxy", "first_rungs", "full"]


class Problem(Model):
    code: Code
    message: str
    log: tuple[str, ...] = ()


class Intake(Model):
    """Where the source comes from, and what it should hash to."""

    generation: int = 1  # each fresh copy of the source has its own folder
    link: str | None = None  # the key under which the URL is stored; None for an upload
    size: int | None = None  # of an upload
    uploaded: bool = False
    sha256: str | None = None
    md5: str | None = None
    room: int | None = None  # what the tenant's quota left for a URL, whose size is not known beforehand
    recording: Recording | None = None  # the URL is a live stream, and `uploaded` says that its recording is over

    @property
    def fetched(self) -> bool:
        """It is a file at a URL, which can be fetched again."""
        return bool(self.link) and not self.recording


class Verified(Model):
    """A source that is whole and matches its checksums."""

    generation: int
    size: int
    sha256: str


class Quality(Model):
    """Against the source at the top rung's size."""

    ssim: float
    psnr: float


class Facts(Model):
    kind: Literal["video", "music"]
    seconds: float
    container: str
    codec: str
    width: int | None = None
    height: int | None = None
    frame_rate: float | None = None
    rungs: tuple[str, ...] = ()
    sound_tracks: tuple[str, ...] = ()  # by language
    subtitle_tracks: tuple[str, ...] = ()
    copied: tuple[str, ...] = ()  # renditions that are the source's own
    scores: dict[str, Quality] = {}  # by rung, if the profile asks for them


class Decision(Model):
    approved: bool
    revision: str
    actor: str
    reason: str = ""
    reason_code: str = ""


class Act(Model):
    """Who did something, and why: an approval, a legal hold, a pause."""

    actor: str
    at: datetime
    reason: str = ""


class Flag(Model):
    """Something that a reviewer should know."""

    kind: Literal["same_as_rejected", "reported", "second_review"]
    message: str
    reason_code: str = ""
    asset_id: str | None = None  # of the rejected asset
    count: int = 1  # of reports; the rest is of the latest


class Asset(Model):
    id: str
    state: State
    progress: float = 0  # of the present state, from 0 to 1
    error: Problem | None = None
    outputs: dict[str, str] = {}
    title: str
    tenant: str
    external_id: str | None = None  # this and the metadata are the caller's, and never enter a history
    metadata: dict[str, str] = {}
    batch: str | None = None
    priority: int = 3
    revision: str | None = None
    live_revision: str | None = None
    decision: Decision | None = None
    stage: Stage = "full"  # what the revision holds
    approvals: tuple[Act, ...] = ()  # in the latest review
    approvals_needed: int = 1
    flags: tuple[Flag, ...] = ()
    escalated: bool = False
    hold: Act | None = None
    release_at: datetime | None = None
    playback: Playback = "public"
    facts: Facts | None = None
    notes: tuple[str, ...] = ()  # what was changed or could not be carried over
    entries: dict[str, str] = {}  # the revision's entry points: "hls" is "master.m3u8"
    public_keys: dict[str, str] = {}  # where the outputs lie in the public store
    intake: Intake
    source: Verified | None = None
    source_erased: bool = False  # by a retention rule
    rendition_bytes: int = 0  # with quarantine and attachments
    created_at: datetime
    state_since: datetime
    version: int = 0
    sequence: int = 1  # counts changes of state
    watchable: bool = False  # the opening of the revision under way has been encoded
    tidying: bool = False  # at rest, but files are still to be moved or erased
    deleted: bool = False

    # The gateway fills these in when it answers.
    preview: dict[str, str] = {}  # signed URLs of the revision, public or not
    notice: str | None = None  # why nothing is happening
    eta_seconds: float | None = None

    @property
    def idle(self) -> bool:
        """Its workflow has nothing to do."""
        return self.state in AT_REST and not self.tidying

    @property
    def stored_bytes(self) -> int:
        """What counts against the quota. An upload counts in full from the start, unless it was given up."""
        expired = self.error is not None and self.error.code == Code.UPLOAD_EXPIRED
        if self.deleted:
            return 0
        if not self.source and not self.intake.uploaded and (expired or self.state in AT_REST):
            return self.rendition_bytes
        source = self.source.size if self.source else self.intake.size or 0
        return (0 if self.source_erased else source) + self.rendition_bytes

    def flag(self, kind: str) -> Flag | None:
        return next((flag for flag in self.flags if flag.kind == kind), None)

    def flags_but(self, kind: str) -> tuple[Flag, ...]:
        return tuple(flag for flag in self.flags if flag.kind != kind)

    def published_at(self, base_url: str) -> Self:
        return self.replace(outputs={kind: f"{base_url}/{key}" for kind, key in self.public_keys.items()})


class Event(Model):
    at: datetime
    kind: str
    actor: str | None = None
    detail: dict[str, Any] = {}


class Page(Model):
    assets: list[Asset]
    cursor: str | None = None
