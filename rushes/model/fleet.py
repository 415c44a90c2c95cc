"""The fleet as Temporal sees it, and the rules by which it grows and shrinks."""

from datetime import datetime, time
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, model_validator

from rushes.model.base import Model, Strict

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
IO_SLOTS = 16  # on the io queue, and as many again for fetches
QueueName = Annotated[str, Field(pattern=r"^(control|io|cpu|gpu|pool-[a-z0-9_-]+|fn-[a-z0-9_-]+@[1-9][0-9]*)$")]


class Worker(Model):
    name: str  # PID@HOST
    slots: int | None = None
    device: str | None = None
    running: int = 0  # tasks of this queue

    @property
    def pid(self) -> int:
        number = self.name.partition("@")[0]
        return int(number) if number.isdecimal() else 0


class Override(Model):
    """An operator's count, in place of the rule's."""

    workers: int
    until: datetime | None = None

    def holds(self, now: datetime) -> bool:
        return not self.until or now < self.until

    def __str__(self) -> str:
        return f"held at {self.workers}" + (f" until {self.until.astimezone():%Y-%m-%d %H:%M}" if self.until else "")


class QueueLoad(Model):
    name: str
    backlog: int = 0
    oldest_seconds: float = 0  # of the backlog, leaving out idle work
    running: int = 0
    idle_work: int = 0  # how much of the backlog and the running tasks has priority 5
    workers: list[Worker] = []
    slots: int = 0  # those that its workers state
    override: Override | None = None


class Fleet(Model):
    queues: list[QueueLoad]


def _clock(value: Any) -> Any:
    """YAML reads an unquoted 18:30 as a number in base 60, and pydantic would take that for seconds."""
    if isinstance(value, int | float):
        if isinstance(value, float) or not 60 <= value <= 24 * 60:
            raise ValueError('write a time of day as "18:30"')
        value = f"{value // 60}:{value % 60:02}"
    return {"24:00": "00:00"}.get(value, value.zfill(5)) if isinstance(value, str) else value


class Period(Strict):
    """Other bounds for some hours. One that ends at or before its start runs into the next day."""

    days: tuple[Day, ...] = Field(DAYS, min_length=1)
    start: Annotated[time, BeforeValidator(_clock)] = time()
    end: Annotated[time, BeforeValidator(_clock)] = time()
    min: int | None = Field(None, ge=0)
    max: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _local(self) -> Self:
        if self.start.tzinfo or self.end.tzinfo:
            raise ValueError("start and end take no offset: set the rule's timezone")
        return self

    def covers(self, local: datetime) -> bool:
        today, yesterday = (DAYS[local.weekday() - back] in self.days for back in (0, 1))
        begun, before_end = self.start <= local.time(), local.time() < self.end
        if self.start < self.end:
            return today and begun and before_end
        return (today and begun) or (yesterday and before_end)


class Scaling(Strict):
    min: int = Field(0, ge=0)
    max: int = Field(1, ge=0)
    slots: int | None = Field(None, ge=1)  # of each worker
    wait_seconds: float = Field(5, ge=0)  # how long a task may wait before workers are added
    warm_seconds: float = Field(300, ge=0)
    idle_workers: int = Field(1, ge=0)  # how many are kept for idle work alone
    device: Literal["nvenc", "nvdec"] | None = None  # what the gpu queue's workers will have, once started
    timezone: ZoneInfo | None = None  # UTC if none
    schedule: tuple[Period, ...] = ()

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min is over max ({self.max})")
        for period in self.schedule:
            if period.max is not None and period.max > self.max:
                raise ValueError(f"a period's max is over the rule's ({self.max})")
            if period.min and period.min > self.bounds(period)[1]:
                raise ValueError(f"a period's min is over max ({self.bounds(period)[1]})")
        return self

    def bounds(self, period: Period | None) -> tuple[int, int]:
        most = self.max if not period or period.max is None else period.max
        return min(self.min if not period or period.min is None else period.min, most), most
