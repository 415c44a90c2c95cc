"""`make test-card`: the GPU path that this machine's card has. Without a card, every test fails."""

import pytest

from rushes.media.trial import try_card
from tests.support.tools import tool
from tests.support.transcode import transcoder
from workers import toolchain


@pytest.fixture(scope="session")
async def device(tmp_path_factory):
    return (await try_card(tool(toolchain.FFMPEG), tmp_path_factory.mktemp("trial")))[0]


@pytest.fixture
def on_card(tmp_path, device):
    (tmp_path / "card").mkdir()
    offered = transcoder(tmp_path / "card", device)

    async def transcode(source, video, **more):
        result = await offered(source, video={"queue": "gpu", "passthrough": False} | video, **more)
        assert result.plan.video.device != "cpu"
        return result

    return transcode
