import socket
from unittest.mock import AsyncMock, Mock
from urllib.parse import urlsplit

import pytest

from rushes.model.errors import Code, RushesError
from tests.support.command import invoke
from workers.roles import listen


def test_a_connection_that_comes_before_the_server_has_started_sends_without_delay():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_port_that_is_taken_and_a_host_that_is_unknown_are_told_apart(monkeypatch):
    with listen("127.0.0.1", 0) as taken, pytest.raises(RushesError, match=r"in use\. Choose another --port\.$"):
        listen(*taken.getsockname())
    monkeypatch.setattr(socket.socket, "bind", Mock(side_effect=socket.gaierror(socket.EAI_NONAME, "Not known")))
    with pytest.raises(RushesError, match=r"typo:80: Not known\.$"):
        listen("typo", 80)


@pytest.mark.parametrize("host", ["::1", "127.0.0.1"])
async def test_a_gateway_names_a_url_that_can_be_parsed(tmp_path, monkeypatch, host):
    connect = AsyncMock(side_effect=RushesError(Code.UNAVAILABLE))
    with listen("127.0.0.1", 0) as listener:  # a machine may have no IPv6
        port = listener.getsockname()[1]
        monkeypatch.setattr("workers.main.listen", lambda *_: listener)
        monkeypatch.setattr("workers.main.connect", connect)
        monkeypatch.setattr("workers.main.configure_logs", Mock())
        await invoke("gateway", "--host", host, status=1, env={"RUSHES_HOME": str(tmp_path)})
    url = urlsplit(connect.call_args.args[0].url)
    assert (url.hostname, url.port) == (host, port)
