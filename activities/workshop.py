"""What the activities that run ffmpeg work with."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache

from activities.harness import report
from rushes.media.runner import Runner
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan
from rushes.storage import layout
from rushes.storage.source import Source
from rushes.storage.store import Store
from rushes.storage.stores import Stores

_PLANS_KEPT = 8


@dataclass(frozen=True)
class Workshop:
    stores: Stores
    ffmpeg: Path
    scratch: Path
    slots: int
    host: str = ""
    build: str = ""
    _plans: LRUCache[str, Plan] = field(default_factory=lambda: LRUCache(_PLANS_KEPT))

    def store(self, asset_id: str) -> Store:
        return self.stores.of(asset_id).private

    def source(self, asset_id: str, generation: int) -> Source:
        return Source(self.store(asset_id), asset_id, generation)

    async def plan(self, asset_id: str, plan_id: str) -> Plan:
        """A plan never changes, and a long title's is too large to parse for each of its chunks."""
        plan = self._plans.get(plan_id) or await self.store(asset_id).load(layout.plan(asset_id, plan_id), Plan)
        self._plans[plan_id] = plan
        return plan

    @contextmanager
    def runner(self, stall_seconds: float, share: float = 0) -> Iterator[Runner]:
        try:
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                yield Runner(self.ffmpeg, Path(folder), stall_seconds, lambda done: report(done, share))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise RushesError(Code.DISK_FULL) from None
