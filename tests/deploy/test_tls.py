"""Temporal behind nginx, which ends TLS and checks client certificates or an API key, as a hosted one does."""

import asyncio

import pytest

from rushes.model.errors import RushesError
from rushes.telemetry.health import temporal_check, tried
from rushes.temporal import connect
from tests.support.certificates import certify
from tests.support.servers import listening, quiet_ports, running
from tests.support.stack import eventually, running_stack
from tests.support.tools import tool
from workers import toolchain
from workers.roles import work

NGINX = toolchain.Tool("nginx", "nginx 1.31.*", suits=lambda _: False)
CONFIG = """
user root; daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; http2 on; ssl_certificate server.crt; ssl_certificate_key server.key;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; scgi_temp_path .; uwsgi_temp_path .;
  server {{
    listen 127.0.0.1:{0} ssl; ssl_client_certificate ca.crt; ssl_verify_client on;
    location / {{ grpc_pass {temporal}; grpc_read_timeout 90s; }}
  }}
  server {{
    listen 127.0.0.1:{1} ssl;
    location / {{ if ($http_authorization != "Bearer right") {{ return 401; }} grpc_pass {temporal}; }}
  }}
}}"""


@pytest.fixture(scope="module")
async def guarded(tmp_path_factory):
    folder, ports = tmp_path_factory.mktemp("tls"), quiet_ports(2)
    certify(folder, "ca")
    certify(folder, "stranger")
    certify(folder, "server", "subjectAltName=DNS:temporal.test", "extendedKeyUsage=serverAuth")
    certify(folder, "client", "extendedKeyUsage=clientAuth")
    async with running_stack(folder, queues=()) as stack:
        (folder / "nginx.conf").write_text(CONFIG.format(*ports, temporal=stack.temporal_address))
        words = [tool(NGINX), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with running(words) as process:
            await eventually(lambda: listening(process, ports[1]))
            yield stack, ports


@pytest.fixture
def connecting(guarded, monkeypatch):
    stack, ports = guarded
    monkeypatch.chdir(stack.settings.home)
    ways = {
        "mtls": {
            "ADDRESS": f"127.0.0.1:{ports[0]}",
            "TLS_CLIENT_CERT_PATH": "client.crt",
            "TLS_CLIENT_KEY_PATH": "client.key",
        },
        "key": {"ADDRESS": f"127.0.0.1:{ports[1]}", "API_KEY": "right"},
    }

    def by(way, **changes):
        trust = {"TLS_SERVER_CA_CERT_PATH": "ca.crt", "TLS_SERVER_NAME": "temporal.test"}
        for name, value in (trust | ways[way] | changes).items():
            if value:
                monkeypatch.setenv(f"TEMPORAL_{name}", value)
        return connect(stack.settings)

    return by


async def test_workers_publish_over_mutual_tls(guarded, connecting, clip):
    stack, stop = guarded[0], asyncio.Event()
    working = asyncio.create_task(work(stack.settings, await connecting("mtls"), ("control", "io", "cpu"), stop))
    try:
        assert (await stack.published(clip)).outputs["hls"]
    finally:
        stop.set()
        await working


async def test_an_api_key_is_sent_and_a_worker_is_unready_once_it_is_refused(connecting):
    client = await connecting("key")
    assert await tried({"temporal": temporal_check(client)}, 30) == {"temporal": True}
    client.api_key = "revoked"
    assert await tried({"temporal": temporal_check(client)}) == {"temporal": False}


@pytest.mark.parametrize(
    ("way", "changes", "cause"),
    [
        ("key", {"API_KEY": "wrong"}, "Unauthenticated|401"),
        ("key", {"TLS_SERVER_CA_CERT_PATH": "stranger.crt"}, "UnknownIssuer"),
        ("key", {"NAMESPACE": "typo"}, "TEMPORAL_NAMESPACE.*typo"),
        ("key", {"TLS_SERVER_NAME": "other.test"}, "NotValidForName"),
        ("key", {"TLS_SERVER_CA_CERT_PATH": "missing.crt"}, "missing.crt"),
        ("mtls", {"TLS_CLIENT_CERT_PATH": None, "TLS_CLIENT_KEY_PATH": None}, "TLS and key settings"),
        (
            "mtls",
            {"TLS_CLIENT_CERT_PATH": "stranger.crt", "TLS_CLIENT_KEY_PATH": "stranger.key"},
            "TLS and key settings",
        ),
        ("mtls", {"TLS_CLIENT_KEY_PATH": None}, "TEMPORAL_. settings"),
    ],
)
async def test_wrong_credentials_are_refused_with_the_cause(connecting, way, changes, cause):
    with pytest.raises(RushesError, match=cause) as caught:
        await connecting(way, **changes)
    assert "wrong" not in caught.value.message
