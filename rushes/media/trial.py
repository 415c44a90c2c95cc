"""What a machine's card can really do. A listed encoder may not work, so a real chunk is encoded and proved."""

import asyncio
from collections.abc import AsyncGenerator
from pathlib import Path

from rushes.media import gpu
from rushes.media.chunk import encode_chunk
from rushes.media.planner import make_plan
from rushes.media.runner import Runner
from rushes.media.survey import survey
from rushes.media.tiling import Cuts
from rushes.model.errors import RushesError
from rushes.model.profile import Profile

_CLIP = ["-f", "lavfi", "-i", "testsrc2=s=1280x720:d=0.3"]
_RUNGS = 4  # a chunk holds one session for each
_SESSIONS = (16, 12, 8, 4)  # GeForce drivers allow 8 or 12


class _InMemory:
    def __init__(self, data: bytes) -> None:
        self._data, self.size = data, len(data)

    async def read(self, start: int, end: int) -> AsyncGenerator[bytes]:
        yield self._data[start:end]


async def try_card(ffmpeg: Path, folder: Path) -> tuple[str, int | None]:
    """The best device that works, and how many chunks its sessions allow at once. Raises what the last trial met."""
    runner = Runner(ffmpeg, folder, stall_seconds=30)
    await runner.run(["-init_hw_device", "cuda", *_CLIP, "-preset", "ultrafast", "-pix_fmt", "yuv420p", "clip.mp4"])
    clip = _InMemory(await asyncio.to_thread((folder / "clip.mp4").read_bytes))
    profile = Profile.model_validate({"video": {"passthrough": False}})
    found = await survey(runner, clip, profile.video)
    plan = make_plan(found, profile, (), "trial", Cuts())
    try:
        await encode_chunk(runner, gpu.placed(plan, found, {"nvenc"}), 0, clip)
        return "nvenc", await _sessions(runner) // _RUNGS
    except RushesError:
        await encode_chunk(runner, gpu.placed(plan, found, {"nvdec"}), 0, clip)
        return "nvdec", None


async def _sessions(runner: Runner) -> int:
    for count in _SESSIONS:
        try:
            await runner.run([*_CLIP, *["-c:v", "h264_nvenc", "-f", "null", "-"] * count])
            break
        except RushesError:
            if count == _SESSIONS[-1]:
                raise
    return count
