from pathlib import Path
from urllib.parse import urlsplit

import yaml

from tests.support.caches import varnishd
from tests.support.servers import quiet_ports
from tests.support.stack import running_stack

VCL = Path(__file__).parents[2] / "deploy/compose/edge.vcl"


async def test_composes_edge_caches_media_alone_and_takes_purges_only_on_its_private_port(tmp_path, clip):
    public, private = quiet_ports(2)
    store = {"private": str(tmp_path / "private"), "public": str(tmp_path / "public")}
    store["public_url"] = f"http://127.0.0.1:{public}/media"
    store["cdn"] = [{"provider": "http", "endpoint": f"http://127.0.0.1:{private}"}]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"stores": {"default": store}}))
    async with running_stack(tmp_path, config=tmp_path / "config.yaml") as stack:
        rules = VCL.read_text().replace('"gateway"', '"127.0.0.1"').replace("8420", str(urlsplit(stack.url).port))
        async with varnishd(tmp_path, rules, public, "-a", f"purge=127.0.0.1:{private}"):
            asset = await stack.published(clip)
            url = f"{store['public_url']}/{asset.id}/{asset.live_revision}/master.m3u8"
            assert (await stack.http("PURGE", url)).status == 405
            hit = await stack.http("GET", f"{url}?any=thing", headers={"Host": "other", "Cookie": "a=b"})
            assert (hit.status, len(hit.headers["X-Varnish"].split())) == (200, 2)  # this request, and the fetch
            part = await stack.http("GET", asset.outputs["download"], headers={"Range": "bytes=4-7"})
            assert (part.status, part.body) == (206, b"ftyp")
            assert (await stack.http("GET", f"http://127.0.0.1:{public}/v1/assets")).status == 404
            await stack.client.withdraw(asset.id)
            assert (await stack.http("GET", url, headers={"Host": "other"})).status == 404
