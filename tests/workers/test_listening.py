import socket
from unittest.mock import Mock

import pytest

from rushes.model.errors import RushesError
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
