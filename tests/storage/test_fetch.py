import hashlib
import random
import socket
from ipaddress import ip_network

import pytest
from aiohttp import web

from rushes.model.asset import Intake
from rushes.model.errors import Code, RushesError
from rushes.storage.fetch import fetch
from rushes.storage.folder import FolderStore
from rushes.storage.guard import Guard
from rushes.storage.source import Source
from tests.support.servers import Origin, web_server

BODY = random.Random(1).randbytes(300_000)
ONE_ADDRESS = Guard([ip_network("127.0.0.1/32")])


@pytest.fixture
def fetched(tmp_path):
    store = FolderStore(tmp_path)

    async def run(url, guard=ONE_ADDRESS):
        await store.put("link", url.encode())
        source = Source(store, "asset", 1)
        digest = await fetch(source, "link", Intake(link="link"), guard, lambda done: None)
        stored = await source.digest(False, lambda done: None)
        assert digest.sha256.digest() == stored.sha256.digest()
        return digest.sha256.digest()

    return run


async def code_of(call):
    with pytest.raises(RushesError) as caught:
        await call
    return caught.value.code


async def test_a_broken_download_resumes(fetched):
    origin = Origin(BODY)
    origin.break_after = [1000, 50_000]
    async with web_server(origin) as url:
        assert await fetched(url) == hashlib.sha256(BODY).digest()
    assert origin.offsets == [0, 1000, 51_000]


async def test_a_later_attempt_resumes_too(fetched):
    origin = Origin(BODY)
    origin.break_after, origin.on_break = [1000], lambda: setattr(origin, "status", 503)
    async with web_server(origin) as url:
        assert await code_of(fetched(url)) == Code.SOURCE_UNREACHABLE
        origin.status = 200
        assert await fetched(url) == hashlib.sha256(BODY).digest()
    assert origin.offsets[-1] == 1000


@pytest.mark.parametrize("lack", [{"ranges": False}, {"etag": None}, {"etag": 'W/"weak"'}])
async def test_a_plain_server_is_read_again_from_the_start(fetched, lack):
    origin = Origin(BODY)
    vars(origin).update(lack, break_after=[1000])
    async with web_server(origin) as url:
        assert await fetched(url) == hashlib.sha256(BODY).digest()


@pytest.mark.parametrize("etags", [('"one"', '"two"'), (None, None)])
async def test_two_versions_of_a_file_are_never_spliced(fetched, etags):
    origin = Origin(BODY)
    origin.etag, origin.break_after = etags[0], [1000]
    origin.on_break = lambda: vars(origin).update(body=BODY[::-1], etag=etags[1])
    async with web_server(origin) as url:
        assert await code_of(fetched(url)) == Code.SOURCE_CHANGED


async def test_a_signed_url_is_sent_as_it_was_written(fetched):
    async def echo(request):
        return web.Response(text=request.raw_path)

    path = "/a%2Fb%7E.mp4?key=x%2Fy%3D"
    async with web_server(echo) as url:
        assert await fetched(url + path) == hashlib.sha256(path.encode()).digest()


async def test_loopback_is_refused_by_address_by_name_and_by_redirect(fetched, monkeypatch):
    inner, resolve = Origin(BODY), socket.getaddrinfo
    async with web_server(inner, "127.0.0.2") as forbidden:
        port = forbidden.rpartition(":")[2]
        monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: resolve("127.0.0.2", *a, **k))

        async def redirect(request):
            return web.Response(status=302, headers={"Location": request.query["to"]})

        async with web_server(redirect) as allowed:
            named = f"http://media.test:{port}"
            for url in (forbidden, named, f"{allowed}/?to={forbidden}", f"{allowed}/?to={named}"):
                assert await code_of(fetched(url)) == Code.SOURCE_NOT_ALLOWED
            assert await code_of(fetched(f"{allowed}/?to=file:///dev/null")) == Code.SOURCE_REFUSED
            assert await code_of(fetched(allowed, Guard())) == Code.SOURCE_NOT_ALLOWED
            assert inner.offsets == []
            await fetched(f"{allowed}/?to={named}", Guard([ip_network("127.0.0.0/8")]))
    assert inner.offsets == [0]


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.169.254",
        "100.64.0.1",
        "224.0.0.1",
        "192.0.0.192",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1",
        "fd00::1",
        "fec0::1",
        "ff02::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "::a00:1",
    ],
)
def test_the_check_refuses_every_address_that_is_not_public(address):
    with pytest.raises(RushesError):
        Guard().check_address(address)


def test_the_check_lets_public_and_allowed_addresses_through():
    for address in ("8.8.8.8", "2001:4860:4860::8888", "::ffff:8.8.8.8", "10.1.2.3"):
        assert Guard([ip_network("10.1.0.0/16")]).check_address(address) is None


@pytest.mark.parametrize(
    "url",
    [
        "/etc/passwd",
        "file:///etc/passwd",
        "ftp://example.com/a",
        "http://",
        "http://[::1]/",
        "http://xn--a/",
        "http://two..dots/",
        "s3://media/other/a",
        "s3://media/inbox2/a",
        "s3://media/inbox/../other/a",
        "s3://media-two/inbox/a",
    ],
)
def test_the_check_refuses_paths_other_schemes_and_other_prefixes(url):
    with pytest.raises(RushesError):
        Guard(s3_prefixes=["s3://media/inbox"]).check_url(url)


async def test_s3_sources(fetched, s3):
    bucket = s3.bucket()
    s3.client.put_object(Bucket=bucket, Key="inbox/a b?.mp4", Body=BODY)
    guard = Guard(s3_prefixes=[f"s3://{bucket}/inbox/"])
    assert await code_of(fetched(f"s3://{bucket}/inbox/a b?.mp4", Guard())) == Code.SOURCE_NOT_ALLOWED
    assert await code_of(fetched(f"s3://{bucket}/inbox/none", guard)) == Code.SOURCE_NOT_FOUND
    assert await fetched(f"s3://{bucket}/inbox/a b?.mp4", guard) == hashlib.sha256(BODY).digest()
