from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from temporalio import activity

from activities.harness import report
from rushes.media.runner import Runner
from rushes.model.asset import Intake
from rushes.model.recording import Recorded
from rushes.settings import Settings
from rushes.storage.source import Source
from rushes.storage.stores import Stores
lazy from rushes.storage.guard import Guard
lazy from rushes.storage.live.recorder import record

NewRunner = Callable[[Settings], AbstractAsyncContextManager[Runner]]


class RecordingActivities:
    """An io worker needs no ffmpeg until its first recording, so it is given a way to get one."""

    def __init__(self, settings: Settings, stores: Stores, new_runner: NewRunner) -> None:
        self._settings, self._stores, self._new_runner = settings, stores, new_runner

    @activity.defn
    async def record(self, asset_id: str, intake: Intake) -> Recorded:
        # aiohttp is slow to import, and other jobs do without it.
        source = Source(self._stores.of(asset_id).private, asset_id, intake.generation)
        async with self._new_runner(self._settings) as runner:
            return await record(source, intake, Guard.of(self._settings), runner, report)
