"""One asset through real processes that are scaled from zero, with Prometheus and a trace collector looking on."""

import asyncio
import json
import os
import re
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
import yaml
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rushes.client import AsyncClient
from rushes.model.errors import Code
from rushes.temporal import connect_local
from tests.support.command import invoke
from tests.support.manual import PAGES, arguments, example
from tests.support.rushes_command import Processes
from tests.support.servers import quiet_ports, running, web_server
from tests.support.stack import eventually, program, reach
from tests.support.tools import GRPCURL, tool
from workers import toolchain

PROMETHEUS = toolchain.Tool("prometheus", "prometheus 2.34.*", suits=lambda _: False)
MONITORING = Path(__file__).parents[2] / "deploy/monitoring"
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


async def get(url, **query):
    """Status and JSON, or nothing while it does not listen."""
    with suppress(aiohttp.ClientError):
        async with aiohttp.request("GET", url, params=query) as reply:
            return reply.status, await reply.json() if reply.content_type == "application/json" else None
    return None, None


async def answers(url, *expected):
    async def check():
        return (await get(url))[: len(expected)] == expected

    await eventually(check)


@contextmanager
def prometheus(folder, port, targets):
    """With the config that the docs give. Workers come and go faster than it discovers them, so they are named too."""
    gateway, autoscaler, *workers = (f"127.0.0.1:{each}" for each in targets)
    shown = example("monitoring.md", "scrape_configs")
    config = yaml.safe_load(shown.replace("gateway:9464", gateway).replace("encoder:9470", autoscaler))
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
    config["scrape_configs"][0]["static_configs"].append({"targets": workers})
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(MONITORING / "alerts.yaml", folder)
    with running([tool(PROMETHEUS), f"--web.listen-address=127.0.0.1:{port}", "--log.level=error"], cwd=folder):
        yield f"http://127.0.0.1:{port}/api/v1"


@pytest.fixture(scope="module")
async def site(tmp_path_factory):
    folder, spans = tmp_path_factory.mktemp("scaled"), {}

    async def collect(request):
        for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            spans.update({span.span_id.hex(): span for scope in resource.scope_spans for span in scope.spans})
        return web.Response()

    (folder / "config.yaml").write_text("scaling: {cpu: {max: 1, slots: 1, warm_seconds: 2}}")
    *ports, last = quiet_ports(8)  # the autoscaler's workers take those after its own
    async with web_server(collect) as collector:
        tracing = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector, "OTEL_BSP_SCHEDULE_DELAY": "100"}
        rushes = Processes(folder / "home", RUSHES_CONFIG=str(folder / "config.yaml"), **tracing)
        try:
            with prometheus(folder, last, ports) as api, pytest.MonkeyPatch.context() as patch:
                without_workers, autoscale = map(arguments, example("scaling.md", "--no-workers").splitlines())
                up = rushes.start(*without_workers, "--port=0", "--json", RUSHES_MONITOR=str(ports[0]))
                stack = json.loads(await asyncio.to_thread(up.stdout.readline))
                scaler = psutil.Process(rushes.start(*autoscale, RUSHES_MONITOR=str(ports[1])).pid)
                for name in ("RUSHES_HOME", "RUSHES_CONFIG"):
                    patch.setenv(name, rushes.environment[name])
                monitor = f"http://127.0.0.1:{ports[1]}"
                yield SimpleNamespace(**stack, scaler=scaler, monitor=monitor, prometheus=api, spans=spans, ports=ports)
        finally:
            rushes.close()


def workers(site, queue):
    found = []
    for child in site.scaler.children():
        with suppress(psutil.Error):
            found += [child] if f"--queue={queue}" in child.cmdline() else []
    return found


async def cli(*words, status=0):
    return (await invoke(*words, status=status)).output


async def query(site, expression):
    status, answer = await get(f"{site.prometheus}/query", query=expression)
    assert status in (200, 503, None), (expression, answer)
    return answer["data"]["result"] if status == 200 else []


@pytest.fixture(scope="module")
async def asset(site, clip):
    """In review. What was seen on the way is left on `site`."""
    await answers(f"{site.monitor}/scale/cpu", 200, {"workers": 0, "reason": "work"})
    [site.killed] = await eventually(lambda: workers(site, "control"))
    site.killed.kill()
    site.at_first = workers(site, "cpu") + workers(site, "io")
    await cli("scale", "cpu", "0", "--minutes", "10")
    headers = {"Authorization": f"Bearer {site.token}", "traceparent": f"00-{TRACE}-{CALLER}-01", "baggage": "a=mine"}
    body = {"size": clip.stat().st_size}
    async with aiohttp.request("POST", f"{site.url}/v1/assets", json=body, headers=headers) as reply:
        made = SimpleNamespace(**await reply.json())
    async with AsyncClient() as client:
        await client.upload(made.id, clip)
        await eventually(lambda: query(site, 'ALERTS{alertname="RushesQueueUnserved", queue="cpu"}'))
        site.while_held = await cli("fleet")
        await cli("scale", "cpu", "auto")
        await eventually(lambda: workers(site, "cpu"))
        await cli("scale", "cpu", "1")  # so that it is there for the tests to look at
        return await reach(client, made, "in_review")


async def test_workers_start_from_zero_unless_held_and_one_that_dies_is_replaced(site, asset):
    assert site.at_first == []
    assert re.search(r"^cpu +1 +0:00:\d\d +0 +- +0 +held at 0 until ", site.while_held, re.MULTILINE)
    assert workers(site, "control") not in ([], [site.killed])

    async def listed():
        return re.search(rf"^{workers(site, 'cpu')[0].pid}@\S+ +1 +cpu +0 +cpu$", await cli("fleet"), re.MULTILINE)

    await eventually(listed)
    for words in (["cpu", "2"], ["cpu", "many"], ["gpu", "1"], ["cpu", "1", "--minutes", "nan"]):
        await cli("scale", *words, status=2)
    assert "no rule" in await cli("autoscale", "--queue", "pool-typo", status=2)


async def test_every_process_is_healthy_and_ready(site, asset):
    [found] = (await get(f"{site.monitor}/targets"))[1]
    assert len(found["targets"]) == 3
    for target in found["targets"]:
        await answers(f"http://{target}/readyz", 200)
    for url in (site.url, site.monitor, f"http://127.0.0.1:{site.ports[0]}"):
        await answers(f"{url}/healthz", 200)
        await answers(f"{url}/readyz", 200)
    await answers(f"{site.url}/metrics", 404)


async def test_one_trace_leads_from_the_callers_span_to_ffmpeg(site, asset):
    def ancestry(span):
        parent = span.parent_span_id.hex()
        return [*(ancestry(site.spans[parent]) if parent in site.spans else [parent]), span.name]

    def connected():
        runs = [span for span in site.spans.values() if span.name in ("ffmpeg", "ffprobe")]
        return len(runs) > 3 and all(ancestry(span)[0] == CALLER for span in runs) and runs

    runs = await eventually(connected)
    assert {span.trace_id.hex() for span in runs} == {TRACE}
    [encode] = [span for span in runs if "libx264" in str(span.attributes)]
    path = ancestry(encode)
    assert (path[1], *path[-2:]) == ("POST /v1/assets", "RunActivity:encode", "ffmpeg")
    history = await (await connect_local(site.temporal_address)).get_workflow_handle(asset.id).fetch_history()
    sent = b"".join(event.SerializeToString() for event in history.events)
    assert TRACE.encode() in sent
    assert b"a=mine" not in sent


async def test_grpc_joins_the_callers_trace_and_signed_urls_are_in_none(site, asset):
    await answers(asset.preview["hls"], 200)
    other = os.urandom(16).hex()
    words = ["-plaintext", "-H", f"authorization: Bearer {site.token}", "-H", f"traceparent: 00-{other}-{CALLER}-01"]
    await program(tool(GRPCURL), *words, site.grpc_address, "rushes.v1.AssetService/GetUsage")
    [span] = await eventually(lambda: [span for span in site.spans.values() if span.trace_id.hex() == other])
    assert span.name == "rushes.v1.AssetService/GetUsage"
    assert "/preview/" not in str(site.spans)


async def test_the_dashboard_and_the_alerts_use_what_is_exported(site, asset):
    await eventually(lambda: query(site, 'rushes_steps_total{queue="cpu", step="encode_chunk", outcome="ok"} == 1'))
    await eventually(lambda: query(site, "rushes_worker_restarts_total == 1"))
    await eventually(lambda: query(site, 'rushes_assets{state="in_review"} == 1'))
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        expression = target["expr"].replace("$queue", ".*").replace("$__rate_interval", "1m")
        found = await eventually(lambda: query(site, expression), 20)  # noqa: B023
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) == set(found[0]["metric"]), expression

    [group] = (await get(f"{site.prometheus}/rules"))[1]["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    page = PAGES["monitoring.md"].read_text()
    for rule in group["rules"]:
        assert f"`{rule['name']}`" in page
        grouped = re.findall(r"by ?\((.*?)\)", rule["query"])
        for metric, matchers in re.findall(r"(rushes_\w+)(?:{(.*?)})?", rule["query"]):
            labels = {label for series in await query(site, metric) for label in series["metric"]}
            assert {"job", *re.findall(r"(\w+)=", matchers), *re.findall(r"\w+", " ".join(grouped))} <= labels, metric
        for codes in re.findall(r'outcome=~"(.*?)"', rule["query"]):
            assert set(codes.split("|")) <= set(Code)
    names = {series["metric"]["__name__"] for series in await query(site, '{__name__=~"rushes_.*"}')}
    assert {re.sub("_(bucket|count|sum)$", "", name) for name in names} == set(re.findall(r"`(rushes_\w+)`", page))


async def test_workers_go_when_the_work_has_and_with_the_autoscaler(site, asset):
    await cli("scale", "cpu", "auto")
    await answers(f"{site.monitor}/scale/cpu", 200, {"workers": 0, "reason": "work"})
    await eventually(lambda: not workers(site, "cpu"))
    left = site.scaler.children()
    site.scaler.terminate()
    assert await asyncio.to_thread(site.scaler.wait, 60) == 0
    assert {child.is_running() for child in left} == {False}
