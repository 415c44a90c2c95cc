import pytest

from activities.workshop import Workshop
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
