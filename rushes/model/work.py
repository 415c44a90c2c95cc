"""What passes between the workflow and its activities: keys and small summaries."""

from enum import StrEnum

from rushes.model.asset import Facts, Intake
from rushes.model.base import Model
from rushes.model.job import Job
from rushes.model.policy import Playback


class Kind(StrEnum):
    CHUNK = "chunk"
    SOUND = "sound"
    MUSIC = "music"
    TEXT = "text"
    # These read finished segments, not the source.
    FINISH = "finish"  # the poster, the animation and the download
    TS = "ts"


class Planning(Model):
    job: Job
    tenant: str
    generation: int
    started: str | None = None  # an earlier plan, whose tasks are all under way or done
    plain: bool = False  # with no card and no passthrough, after either has failed
    afresh: bool = False  # taking over no chunks, since their build may be gone
    idle: bool = False


class Work(Model):
    """Which plan a task belongs to."""

    asset_id: str
    generation: int
    plan: str
    stall_seconds: float
    slots: int = 1  # how many tasks the fleet can run at once
    on_gpu: bool = False
    queue: str = "cpu"  # for all that is not on a card
    build: str = ""
    afresh: bool = False  # the title was planned again for another build once already
    hosts: tuple[str, ...] = ()  # two of those that serve the queue, if there are so many


# Temporal takes turns by the task, and a fair share is one of time. So cheaper tasks get more turns.
SMALL, TINY = 4, 16


class Group(Model):
    """Tasks that make the same renditions, at about the same cost."""

    label: str = ""
    priority: int | None = None  # if not the asset's
    weight: int = 1  # how many of them take as long as a full chunk: 1, SMALL or TINY
    build: str = ""  # of its rungs, which may be a card's or an earlier plan's


class Series(Model):
    """So many tasks of a kind."""

    kind: Kind
    count: int
    begun: int = 0  # the first so many need not be started: an earlier plan had the same
    groups: tuple[Group, ...] = (Group(),)
    members: tuple[int, ...] = ()  # each task's group, if there are several
    share: float = 0  # of the progress bar, for the whole series

    def group(self, index: int) -> Group:
        return self.groups[self.members[index] if self.members else 0]


class Outline(Model):
    """As much of a plan as the workflow needs."""

    plan: str
    encode: tuple[Series, ...]
    finish: tuple[Series, ...]
    facts: Facts
    slots: int
    on_gpu: bool = False
    build: str = ""
    hosts: tuple[str, ...] = ()
    arrived: int = 0  # of a source that is not whole: its bytes so far, and the seconds that the look took
    seconds: float = 0


class Task(Model):
    work: Work
    kind: Kind
    index: int
    share: float
    avoid: str | None = None  # the host on which another attempt is slow


class Done(Model):
    host: str
    seconds: float = 0  # of encoding; none if the result was there


class Release(Model):
    """Where a revision is to be published, and in what form."""

    revision: str
    source_sha256: str  # of what the revision was made from
    playback: Playback
    origins: tuple[str, ...]
    base_url: str
    keys: dict[str, str]  # of its entry points


class Keep(Model):
    """The revisions that stay public."""

    live: str | None
    superseded: tuple[str, ...]

    @property
    def revisions(self) -> set[str]:
        return {self.live, *self.superseded} if self.live else set()


class Made(Model):
    revision: str
    entries: dict[str, str]
    facts: Facts
    notes: tuple[str, ...]
    size: int = 0


class Sweep(Model):
    """What an asset that has come to rest keeps."""

    keep: str | None  # the revision whose private files stay
    quarantined: tuple[str, ...]
    attachments: tuple[str, ...]
    source: bool
    intake: Intake


class Scan(Model):
    """What a look at a watched location found."""

    taken: int = 0
    ripe_in_seconds: float | None = None  # when the files that were too fresh will have settled
    problems: tuple[str, ...] = ()
