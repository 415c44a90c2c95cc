import pytest

from rushes.fleet import roster
from rushes.model.names import Queue
from tests.support import clips
from tests.support.fleet import watch_chunks
from tests.support.stack import running_stack
from workers import crew


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    """With no worker that encodes."""
    async with running_stack(tmp_path_factory.mktemp("home"), queues=[Queue.CONTROL, Queue.IO]) as running:
        yield running


@pytest.fixture
def chunks(monkeypatch):
    monkeypatch.setattr(crew, "LOOK_SECONDS", 0.1)
    monkeypatch.setattr(roster, "_FRESH_SECONDS", 0)
    return watch_chunks(monkeypatch)


@pytest.fixture(scope="session")
def short(tmp_path_factory):
    """Forty numbered frames in four seconds, with no sound."""
    return clips.maker(tmp_path_factory.mktemp("short"))("short.mp4", clips.numbered(10, 4), clips.X264, "-g 7")
