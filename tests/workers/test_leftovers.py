"""What a process finds of an earlier one."""

import asyncio

from rushes.model.config import Watch
from tests.support.stack import eventually
from tests.support.tools import tool
from workers.devserver import dev_server
from workers.schedules import keep_schedules
from workers.scratch import scratch_folder
from workers.toolchain import TEMPORAL


def test_only_abandoned_scratch_folders_are_removed(tmp_path):
    with scratch_folder(tmp_path) as abandoned:
        pass
    for folder in (abandoned, store := tmp_path / "rushes-private"):
        folder.mkdir()
    with scratch_folder(tmp_path) as held, scratch_folder(tmp_path) as own:
        assert set(tmp_path.iterdir()) == {store, held, own}


async def test_workers_that_start_together_remove_a_dropped_watchs_schedule(tmp_path):
    async def listed():
        return [each async for each in await client.list_schedules() if each.schedule]

    async def removed():
        return not await listed()

    with dev_server(tool(TEMPORAL), tmp_path, lasting=False) as server:
        await keep_schedules(client := await server.connect(), {"dropped": Watch(location=str(tmp_path))})
        await eventually(listed)
        await asyncio.gather(keep_schedules(client, {}), keep_schedules(client, {}))
        await eventually(removed)
