import asyncio
from itertools import pairwise

import pytest
from aiohttp import web

from rushes.cdn.front import front_of
from rushes.cdn.purge import Stale
from rushes.model.config import Cdn
from rushes.model.errors import RushesError
from rushes.storage.stores import Origin
from tests.support.caches import TOKEN, Cloudflare, CloudFront, Fastly
from tests.support.servers import web_server

URL = "https://cdn.invalid/vod"  # only ever named in a purge
KEYS = [f"a/r/720p/{number}.m4s" for number in range(250)]


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("CDN_TOKEN", TOKEN)


async def purge(server, provider, stale, **fields):
    async with web_server(server) as endpoint:
        cdn = Cdn(provider=provider, endpoint=endpoint, **{"id": "ID", "token_env": "CDN_TOKEN"} | fields)
        async with front_of(Origin("public", None, URL, (cdn,))) as front:
            await front.purge(stale)


async def cloudflare():
    (vendor := Cloudflare()).throttle = 1
    await purge(vendor, "cloudflare", Stale(folders={"a/r": KEYS}))
    assert vendor.purged == [f"{URL}/{key}" for key in KEYS]
    assert vendor.times[1] - vendor.times[0] >= 1 and len(vendor.times) == 4
    await purge(vendor, "cloudflare", Stale(["a/master.m3u8"], {"a/r": KEYS}, takedown=True))
    assert vendor.purged[250:] == ["cdn.invalid/vod/a/master.m3u8", "cdn.invalid/vod/a/r"]


async def fastly():
    (vendor := Fastly()).throttle = 1
    folders = {f"a/{number}": KEYS for number in range(300)}
    await purge(vendor, "fastly", Stale(["a/master.m3u8"], folders))
    assert vendor.purged == ["a/master.m3u8", *folders]
    assert vendor.times[1] - vendor.times[0] >= 1 and len(vendor.times) == 3


async def cloudfront():
    vendor = CloudFront()
    await purge(vendor, "cloudfront", Stale(["a/master.m3u8"], {"a/r": KEYS, "a/s": KEYS}))
    assert vendor.purged == ["/vod/a/master.m3u8", "/vod/a/r/*", "/vod/a/s/*"]
    assert vendor.times[2] - vendor.times[1] > 0.7


async def cloudfront_throttled():
    (vendor := CloudFront()).throttle = 2
    await purge(vendor, "cloudfront", Stale(["a/master.m3u8"]))
    assert vendor.purged == ["/vod/a/master.m3u8"]
    assert [later - earlier >= 1 for earlier, later in pairwise(vendor.times)] == [True, True]


async def plain():
    seen = []

    async def cache(request):
        seen.append((request.method, request.host, request.path, request.headers["Authorization"]))
        return web.Response(status=429 if len(seen) == 1 else 404)

    await purge(cache, "http", Stale(folders={"a/r": KEYS}))
    assert sorted(seen[1:]) == sorted(("PURGE", "cdn.invalid", f"/vod/{key}", f"Bearer {TOKEN}") for key in KEYS)


async def test_each_vendor_is_purged_within_its_limits_and_waits_out_a_429():
    await asyncio.gather(cloudflare(), fastly(), cloudfront(), cloudfront_throttled(), plain())  # they mostly sleep


@pytest.mark.parametrize(
    ("vendor", "provider", "fields", "cause"),
    [
        (Cloudflare, "cloudflare", {"token_env": "AWS_ACCESS_KEY_ID"}, "403 .*Authentication error"),
        (Fastly, "fastly", {"token_env": "NO_SUCH_VARIABLE"}, "has no NO_SUCH_VARIABLE"),
        (CloudFront, "cloudfront", {"id": "OTHER"}, "NoSuchDistribution"),
    ],
)
async def test_a_refused_purge_names_its_cause(vendor, provider, fields, cause):
    with pytest.raises(RushesError, match=cause) as caught:
        await purge(vendor(), provider, Stale(["a/master.m3u8"]), **fields)
    assert caught.value.code == "purge_failed"


async def test_a_cache_that_goes_on_serving_fails_the_takedown():
    async def deaf(request):
        return web.Response(text="still here")

    async with web_server(deaf) as url, front_of(Origin("public", None, url, (Cdn(provider="http"),))) as front:
        await front.purge(Stale(["a/master.m3u8"]))
        with pytest.raises(RushesError, match="answers 200 after its purge"):
            await front.confirm_gone(["a/master.m3u8"])
