"""What a host may really use: its cores and memory, less what its control groups deny it."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

lazy import psutil

from rushes.settings import Settings

MEMORY_PER_SLOT = 2**30
_ROOT = Path("/")


def slots(settings: Settings, root: Path = _ROOT) -> int:
    """A task keeps one core busy."""
    return settings.slots or max(1, min(math.ceil(cores(root)), round(memory(root) / MEMORY_PER_SLOT)))


def cores(root: Path = _ROOT) -> float:
    limits = [float(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)]
    for group in _groups(root, "cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(quota / period)
    return min(limits)


def memory(root: Path = _ROOT) -> int:
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *(limit for _, limit in _memory_limits(root))])


def free_memory(root: Path = _ROOT) -> int:
    free = [int(psutil.virtual_memory().available)]
    for group, limit in _memory_limits(root):
        used = sum(_numbers(group, "memory.current", "memory.usage_in_bytes"))
        stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        # The page cache counts as used, but gives way. Version 1 sums the groups below under other names.
        cache = sum(int(stat.get(f"total_{name}") or stat[name]) for name in ("active_file", "inactive_file"))
        free.append(limit - used + cache)
    return min(free)


def room(settings: Settings, scratch: Path, starting: int = 0) -> dict[str, bool]:
    """Whether the host has enough of each for another task. Those that are `starting` have yet to claim memory."""
    return {
        "disk": not settings.min_free_disk or shutil.disk_usage(scratch).free >= settings.min_free_disk,
        "memory": not settings.min_free_memory or free_memory() >= settings.min_free_memory * (1 + starting),
    }


def shortage(settings: Settings, scratch: Path, starting: int) -> str | None:
    return next((name for name, enough in room(settings, scratch, starting).items() if not enough), None)


def _memory_limits(root: Path) -> Iterator[tuple[Path, int]]:
    for group in _groups(root, "memory"):
        yield from ((group, limit) for limit in _numbers(group, "memory.max", "memory.limit_in_bytes"))


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """The process's group and those above it. In a container, only the topmost may be there."""
    with suppress(FileNotFoundError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2 names none
                mount, own = root / "sys/fs/cgroup" / (controllers and controller), Path(path.lstrip("/"))
                yield from (mount / each for each in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Of those files that exist. No limit is written as "max" or -1, which are left out."""
    words = (word for name in names if (group / name).exists() for word in (group / name).read_text().split())
    return [int(word) for word in words if word.isdecimal()]
