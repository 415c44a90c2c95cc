import itertools
from ipaddress import ip_network

import pytest

from rushes.media.runner import Runner
from rushes.model.asset import Intake
from rushes.model.recording import Recording
from rushes.storage.folder import FolderStore
from rushes.storage.guard import Guard
from rushes.storage.live.recorder import record
from rushes.storage.source import Source
from tests.support import clips, streams
from tests.support.tools import tool
from workers import toolchain

LOCALHOST = Guard([ip_network("127.0.0.1/32"), ip_network("::1/128")])


@pytest.fixture(scope="session")
def show(tmp_path_factory):
    """Numbered frames and beeps, for longer than a test takes on a busy machine."""
    return clips.maker(tmp_path_factory.mktemp("show"))("show.mp4", *streams.programme(100), "-s 64x36 -aac_coder fast")


@pytest.fixture
def station(tmp_path_factory):
    with streams.station(tmp_path_factory.mktemp("station")) as running:
        yield running


class Deck:
    """The recorder without a workflow. Called again, it goes on as another worker would."""

    def __init__(self, folder):
        self.folder, self.seconds = folder, 0
        self.source = Source(FolderStore(folder / "store"), "asset", 1)
        self._attempts = itertools.count()

    async def record(self, url, guard=LOCALHOST, room=None, **terms):
        await self.source.store.put("link", url.encode())
        intake = Intake(link="link", room=room, recording=Recording(**{"wait_seconds": 0} | terms))
        (scratch := self.folder / f"scratch-{next(self._attempts)}").mkdir()

        def on_progress(done):
            self.seconds = done * intake.recording.limit

        return await record(self.source, intake, guard, Runner(tool(toolchain.FFMPEG), scratch), on_progress)

    async def file(self):
        stored, path = await self.source.arrived(), self.folder / "recording.ts"
        path.write_bytes(b"".join([block async for block in stored.read(0, stored.size)]))
        return path


@pytest.fixture
def decks(tmp_path_factory):
    return lambda: Deck(tmp_path_factory.mktemp("deck"))


@pytest.fixture
def deck(decks):
    return decks()
