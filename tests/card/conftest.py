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
def offered(tmp_path, device):
    """Transcodes with a card on offer, which the planner may turn down."""
    (tmp_path / "card").mkdir()
    transcode = transcoder(tmp_path / "card", device)
    return lambda source, video, **more: transcode(source, video={"queue": "gpu", "passthrough": False} | video, **more)


@pytest.fixture
def on_card(offered):
    async def transcode(source, video, **more):
        result = await offered(source, video, **more)
        assert result.plan.video.device != "cpu"
        return result

    return transcode
