"""Varnish as a CDN, and servers that take purges as the vendors' API documentation says."""

import re
import shutil
import signal
import time
from contextlib import asynccontextmanager
from xml.etree import ElementTree

from aiohttp import web

from tests.support.manual import example
from tests.support.servers import listening, running
from tests.support.stack import eventually
from tests.support.tools import need

TOKEN = "cdn-token-for-tests"
# The gateway forbids it, but S3 does not, and CDNs then do it.
_KEEP_404 = "sub vcl_backend_response { if (beresp.status == 404) { set beresp.ttl = 1h; return (deliver); } }"


def varnish(folder, port, backend_port):
    """With the VCL that the docs give, and a long memory for 404s."""
    rules = example("publishing.md", "vcl_recv")
    return varnishd(folder, rules.replace("8420", str(backend_port)) + _KEEP_404, port)


@asynccontextmanager
async def varnishd(folder, rules, port, *more):
    program = need(shutil.which("varnishd") or shutil.which("/usr/sbin/varnishd"), "Varnish")
    (folder / "cdn.vcl").write_text(rules)
    words = f"-F -j none -T none -a 127.0.0.1:{port} -s malloc,32m -p thread_pool_min=10".split()
    words += ["-n", folder / "varnish", "-f", folder / "cdn.vcl", *more]
    with running([program, *words], signal.SIGTERM) as process:
        await eventually(lambda: listening(process, port))
        yield


class Vendor:
    def __init__(self):
        self.purged, self.times = [], []
        self.throttle = 0  # so many of the coming purges are refused


class Cloudflare(Vendor):
    async def __call__(self, request):
        def refuse(status, message, **options):
            return web.json_response({"success": False, "errors": [{"message": message}]}, status=status, **options)

        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return refuse(403, "Authentication error")
        assert (request.method, request.path) == ("POST", "/zones/ID/purge_cache")
        self.times.append(time.monotonic())
        if self.throttle:
            self.throttle -= 1
            return refuse(429, "Rate limited", headers={"Retry-After": "1"})
        [(kind, items)] = (await request.json()).items()
        if len(items) > 100 or any(("://" in item) != {"files": True, "prefixes": False}[kind] for item in items):
            return refuse(400, "Bad purge")
        self.purged += items
        return web.json_response({"success": True, "errors": [], "messages": [], "result": {"id": "ID"}})


class Fastly(Vendor):
    async def __call__(self, request):
        if request.headers.get("Fastly-Key") != TOKEN:
            return web.json_response({"msg": "Provided credentials are missing or invalid"}, status=401)
        assert (request.method, request.path) == ("POST", "/service/ID/purge")
        assert "Fastly-Soft-Purge" not in request.headers  # which would leave stale copies to serve
        self.times.append(time.monotonic())
        if self.throttle:
            self.throttle -= 1
            headers = {"Fastly-RateLimit-Remaining": "0", "Fastly-RateLimit-Reset": str(int(time.time()) + 2)}
            return web.json_response({"msg": "Too many requests"}, status=429, headers=headers)
        if len(keys := (await request.json())["surrogate_keys"]) > 256:
            return web.json_response({"msg": "Too many keys"}, status=400)
        self.purged += keys
        return web.json_response(dict.fromkeys(keys, "108-1391560174-974124"))


class CloudFront(Vendor):
    """An invalidation takes effect only when it is asked after."""

    def __init__(self):
        super().__init__()
        self.batches = {}
        self.refusals = [(400, "TooManyInvalidationsInProgress"), (429, "TooManyRequests")]

    async def __call__(self, request):
        def xml(status, text):
            return web.Response(status=status, text=text, content_type="text/xml")

        def invalidation(status, reference, state):
            return xml(status, f"<Invalidation><Id>{reference}</Id><Status>{state}</Status></Invalidation>")

        assert "/cloudfront/aws4_request" in request.headers["Authorization"]
        if not (path := re.fullmatch(r"/2020-05-31/distribution/ID/invalidation(?:/(\w+))?", request.path)):
            return xml(404, "<ErrorResponse><Error><Code>NoSuchDistribution</Code></Error></ErrorResponse>")
        if request.method == "GET":
            self.purged += self.batches[path[1]]
            return invalidation(200, path[1], "Completed")
        self.times.append(time.monotonic())
        if self.throttle:
            self.throttle -= 1
            status, code = self.refusals[self.throttle % 2]
            return xml(status, f"<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>")
        batch = ElementTree.fromstring(await request.text())
        paths = [each.text for each in batch.findall(".//{*}Path")]
        assert int(batch.findtext(".//{*}Quantity")) == len(paths) <= (1 if paths[0].endswith("*") else 150)
        assert all(re.fullmatch(r"/[^*]*\*?", each) for each in paths)
        self.batches.setdefault(reference := batch.findtext("{*}CallerReference"), paths)
        return invalidation(201, reference, "InProgress")
