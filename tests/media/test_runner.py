import asyncio
import os

import psutil
import pytest

from activities.workshop import Workshop
from rushes.media.inputs import as_flags
from rushes.media.runner import TALLIED
from rushes.model.errors import RushesError
from tests.support.tools import tool
from workers import toolchain


@pytest.mark.parametrize("writer", ["ffmpeg", "python"])
async def test_a_full_disk_is_named_and_not_blamed_on_the_source(tmp_path, writer):
    with pytest.raises(RushesError) as caught, Workshop(None, tool(toolchain.FFMPEG), tmp_path, 1).runner(60) as runner:
        (runner.out / "full.wav").symlink_to("/dev/full")
        if writer == "ffmpeg":
            await runner.run(["-f", "lavfi", "-i", "sine=d=1", "out/full.wav"])
        else:
            (runner.out / "full.wav").write_bytes(b"x")
    assert caught.value.code == "disk_full"


@pytest.mark.parametrize("gives_way", [False, True])
async def test_all_threads_of_an_ffmpeg_that_gives_way_are_nicer(tmp_path, gives_way):
    begun = asyncio.Event()
    with Workshop(None, tool(toolchain.FFMPEG), tmp_path, 1).runner(60) as runner:
        runner.gives_way, runner.on_progress = gives_way, lambda _: begun.set()
        running = asyncio.create_task(runner.run(["-re", "-f", "lavfi", "-i", "sine", "-f", "null", "-"], seconds=60))
        await begun.wait()
        (child,) = [child for child in psutil.Process().children() if child.cwd() == str(runner.folder)]
        found = {os.getpriority(os.PRIO_PROCESS, thread.id) for thread in child.threads()}
        policies = {os.sched_getscheduler(thread.id) for thread in child.threads()}
        session = os.getsid(child.pid), os.getpgid(child.pid)
        running.cancel()
        await asyncio.wait([running])
    assert found == {min(19, os.nice(0) + 10 * gives_way)}
    assert policies == {os.SCHED_BATCH}
    assert session == (os.getsid(0), child.pid)


async def test_frames_are_counted_before_every_output_has_begun(tmp_path):
    seen = []
    source = ["-re", "-f", "lavfi", "-i", "testsrc=s=32x32:r=10:d=2"]
    outputs = [*as_flags(TALLIED), "out/all.nut", "-vf", "tile=5x5", "out/sprite.nut"]
    with Workshop(None, tool(toolchain.FFMPEG), tmp_path, 1).runner(60) as runner:
        runner.on_progress = seen.append
        await runner.run([*source, *outputs], frames=20)
    assert any(0 < done < 1 for done in seen)
