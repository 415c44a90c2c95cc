"""How many workers a queue should have. This reads no clock and keeps no state."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import Literal, NamedTuple

from rushes.model.fleet import IO_SLOTS, QueueLoad, Scaling
from rushes.model.function import QUEUE_PREFIX
from rushes.model.names import Queue

# The slots of the workers that do not state theirs. 100 is Temporal's default for workflow tasks.
_SLOTS: dict[str, int] = {Queue.IO: IO_SLOTS, Queue.CONTROL: 100}


class Decision(NamedTuple):
    workers: int
    reason: Literal["work", "warm", "min", "max", "override"]
    needed_at: Mapping[int, datetime]  # when each count was last needed, within the warm period


def decide(rule: Scaling, load: QueueLoad, now: datetime, last: Decision | None) -> Decision:
    # With no past, as after a restart, the workers that are there get a whole warm period.
    # So does one for a function, which is unknown to callers until its worker has announced it.
    past = last.needed_at if last else {len(load.workers) or int(load.name.startswith(QUEUE_PREFIX)): now}
    since = now - timedelta(seconds=rule.warm_seconds)
    needed = _needed(rule, load)
    needed_at = {count: at for count, at in past.items() if at > since and count > needed} | {needed: now}
    if load.override and load.override.holds(now):
        return Decision(min(load.override.workers, rule.max), "override", needed_at)
    local = now.astimezone(rule.timezone or UTC)
    least, most = rule.bounds(next((period for period in rule.schedule if period.covers(local)), None))
    if load.name == Queue.CONTROL:  # it also sends webhooks and rings alarms, which no backlog shows
        least, most = max(least, 1), max(most, 1)
    if (warm := max(needed_at)) > most:
        return Decision(most, "max", needed_at)
    if warm < least:
        return Decision(least, "min", needed_at)
    return Decision(warm, "work" if warm == needed else "warm", needed_at)


def _needed(rule: Scaling, load: QueueLoad) -> int:
    stated = max((worker.slots or 0 for worker in load.workers), default=0)
    slots = _SLOTS.get(load.name) or rule.slots or stated or 1
    urgent = ceil((load.running + load.backlog - load.idle_work) / slots)
    if load.workers and load.oldest_seconds < rule.wait_seconds:  # they will reach it before another has started
        urgent = min(urgent, len(load.workers))
    return max(urgent, min(rule.idle_workers, ceil(load.idle_work / slots)))
