import asyncio
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from temporalio import activity

from activities.harness import report
from rushes.media.runner import Runner
from rushes.model.asset import Intake
from rushes.model.errors import Code, RushesError
from rushes.model.recording import Recorded
from rushes.settings import Settings
from rushes.storage.source import Source
from rushes.storage.stores import Stores


class RecordingActivities:
    """`tools` gives ffmpeg and a scratch folder. An io worker needs neither until its first recording."""

    def __init__(self, settings: Settings, stores: Stores, tools: Callable[[], Awaitable[tuple[Path, Path]]]) -> None:
        self._settings, self._stores, self._tools = settings, stores, tools

    @activity.defn
    async def record(self, asset_id: str, intake: Intake) -> Recorded:
        # aiohttp is slow to import, and other jobs do without it.
        from rushes.storage.guard import Guard
        from rushes.storage.live.recorder import record

        source = Source(self._stores.of(asset_id).private, asset_id, intake.generation)
        ffmpeg, scratch = await self._tools()
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            runner = Runner(ffmpeg, Path(folder))
            recording = asyncio.create_task(record(source, intake, Guard.of(self._settings), runner, report))
            # It may have hours to go, so a worker that is draining hands it to another at once.
            leaving = asyncio.create_task(activity.wait_for_worker_shutdown())
            leaving.add_done_callback(lambda _: recording.cancel())
            try:
                return await recording
            except asyncio.CancelledError:
                if activity.is_worker_shutdown():
                    raise RushesError(Code.WORKER_LOST, "The worker was shut down.") from None
                raise
            finally:
                leaving.cancel()
