"""RTMP and SRT from a real server."""

import asyncio
import socket
from ipaddress import ip_network

import pytest

from rushes.model.asset import Intake
from rushes.model.errors import Code, RushesError
from rushes.model.recording import Recording
from rushes.storage.guard import Guard
from rushes.storage.live import pulling
from rushes.storage.live.address import stream_address
from rushes.storage.live.tape import Tape
from tests.support.stack import eventually, refusal
from tests.support.streams import KEY, stretches


async def test_each_protocol_waits_for_the_stream_and_for_its_return(station, show, decks, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(station.certificate))
    running = {name: decks() for name in ("rtmp", "rtmps", "srt")}
    tasks = [asyncio.create_task(deck.record(station.urls[name], wait_seconds=90)) for name, deck in running.items()]
    with station.on_air(show):
        await eventually(lambda: all(deck.seconds > 1 for deck in running.values()))
    before = max(deck.seconds for deck in running.values())
    with station.on_air(show, start=50):
        await eventually(lambda: all(deck.seconds > before + 2 for deck in running.values()))
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    for name, deck in running.items():
        first, second = stretches(await deck.file())
        assert first.stop < 1500 <= second.start, name
        assert len(first) + len(second) == round(deck.seconds * 30), name


async def test_a_stop_is_not_lost_in_a_stream_that_never_pauses(deck, tmp_path):
    (flood := tmp_path / "flood").write_text("#!/bin/sh\nexec /bin/cat /dev/zero\n")
    flood.chmod(0o755)
    tape = await Tape.open(deck.source, Intake(recording=Recording()), lambda mark: None)
    for turns in range(6):
        task = asyncio.create_task(pulling._remux(flood, [], tape))
        await asyncio.sleep(0.03)
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task], timeout=2)
        assert not task.cancel(), "it went on"


async def test_what_is_wrong_is_said_without_the_url(station, deck):
    for name, cause in (("rtmp", "sent no stream"), ("rtmps", "SSLCertVerificationError"), ("hls", "answered 404")):
        with pytest.raises(RushesError, match=cause) as caught:
            await deck.record(station.urls[name])
        assert caught.value.code == Code.SOURCE_NOT_FOUND
        assert KEY not in str(caught.value)


@pytest.mark.parametrize("url", ["rtmp://localhost:{}/live/key", "rtmps://localhost:{}/a", "srt://localhost:{}"])
async def test_a_name_that_leads_to_a_refused_address_is_not_called(deck, url):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        port = (udp if url.startswith("srt") else tcp).getsockname()[1]
        assert await refusal(deck.record(url.format(port), Guard(), wait_seconds=60)) == Code.SOURCE_NOT_ALLOWED
        for listener, hear in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                hear()


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("rtmp://127.0.0.2/live/SECRET", "RUSHES_ALLOW_NETWORKS"),
        ("srt://127.0.0.2:9000?streamid=SECRET", "RUSHES_ALLOW_NETWORKS"),
        ("rtmpt://localhost/SECRET", "starts with"),
        ("file:///SECRET", "starts with"),
        ("srt://:9000?streamid=SECRET", "names a host"),
        ("srt://localhost?streamid=SECRET", "needs a port"),
        ("rtmp://localhost:SECRET/live", "host or port"),
        ("rtmp://a..b/SECRET", "host or port"),
        ("rtmp://localhost/SECRET live=1", "a space"),
        ("srt://localhost:9000?mode=listener", "must be caller"),
        ("srt://localhost:9000?SECRET=1", "only the options"),
        ("srt://localhost:9000?streamid=SECRET%26mode=listener", "holds an &"),
        ("srt://localhost:9000?passphrase=SECRET", "10 to 79"),
        ("srt://localhost:9000?latency=200000", "milliseconds"),
    ],
)
def test_a_bad_url_is_refused_from_its_text(url, said):
    with pytest.raises(RushesError, match=said) as caught:
        stream_address(url, Guard([ip_network("127.0.0.1/32")]))
    assert "SECRET" not in caught.value.message
