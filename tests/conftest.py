import ipaddress
import os
import socket

import pytest
from hypothesis import settings

from tests.support import clips
from tests.support.rushes_command import Processes
from tests.support.servers import refusing_port, seaweed
from tests.support.stack import running_stack
from tests.support.transcode import transcoder

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

for name in [name for name in os.environ if name.startswith(("RUSHES_", "TEMPORAL_", "AWS_"))]:
    del os.environ[name]
os.environ.update(
    GRPC_ENABLE_FORK_SUPPORT="0",  # as the gateway sets it; a test may import grpc first
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummysecret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{refusing_port()}",  # until a test starts its own
)


@pytest.fixture(autouse=True, scope="session")
def only_loopback():
    """A connection that would leave this machine fails the test instead."""
    connect = socket.socket.connect

    def checked(self, address):
        if self.family != socket.AF_UNIX and not ipaddress.ip_address(address[0]).is_loopback:
            pytest.fail(f"a connection to {address[0]}")
        return connect(self, address)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", checked)
        yield


@pytest.fixture
def make(tmp_path):
    return clips.maker(tmp_path)


@pytest.fixture
def transcode(tmp_path):
    return transcoder(tmp_path)


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Sixty numbered frames, with sound."""
    make = clips.maker(tmp_path_factory.mktemp("clip"))
    return make("clip.mp4", clips.numbered(30, 2), clips.tone(2), clips.X264, "-g 15")


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", server.endpoint)
        yield server


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running_stack(tmp_path_factory.mktemp("home"), allow_networks="127.0.0.1/32") as running:
        yield running


@pytest.fixture
def rushes(tmp_path):
    processes = Processes(tmp_path / "home")
    yield processes
    processes.close()
