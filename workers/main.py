"""The `rushes` command. What only some subcommands need is imported lazily, so that all start quickly."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer

from rushes.cli import assets, batches, fleet, flows, functions, moderation, recording, revising, submitting, tenant
from rushes.cli.frame import FAILED, REJECTED, Json, Md5, ProfileOption, Sha256, SubtitleFiles, command
from rushes.model.names import DEFAULT_PORT, FETCH_QUEUE, Queue
from rushes.model.state import State
from workers import keys, lab, pausing, pooling, scaling, trying
from workers.replay import commands as replaying
lazy from rushes.cli.sources import local_file, new_asset
lazy from rushes.gateway.service import Service
lazy from rushes.logs import configure_logs
lazy from rushes.settings import LocalStack, Settings, load_settings
lazy from rushes.temporal import connect, register_attributes
lazy from workers import toolchain
lazy from workers.devserver import dev_server
lazy from workers.doctor import examine
lazy from workers.observing import monitored_gateway, monitored_worker, traced
lazy from workers.queues import check_queues
lazy from workers.roles import listen, on_stop_signal, opened, serve, serving_grpc, work
lazy from workers.scratch import scratch_folder
lazy from workers.stack import run_stack

# Our children exec at once, so they need none of grpcio's fork handlers. It reads this when it is imported.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

app = typer.Typer(
    help="Takes an upload to a reviewed, published stream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(submitting.app)
app.add_typer(assets.app)
app.add_typer(recording.app)
app.add_typer(revising.app)
app.add_typer(moderation.app)
app.add_typer(pausing.app)
app.add_typer(tenant.app)
app.add_typer(replaying.app)
app.add_typer(fleet.app)
app.add_typer(scaling.app)
functions.function.add_typer(trying.app)
app.add_typer(functions.app)
app.add_typer(lab.app)
app.add_typer(batches.app, name="batch")
app.add_typer(flows.app, name="flow")
app.add_typer(keys.app, name="keys")
app.add_typer(pooling.app, name="pool")
Port = Annotated[int, typer.Option(min=0, max=65535, help="The gateway's port.")]
GrpcPort = Annotated[int | None, typer.Option(min=0, max=65535, help="By default, the one after --port.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("rushes"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _grpc_port(port: int, given: int | None) -> int:
    return given if given is not None else port and (port + 1) % 65536


def _settings(log_level: str = "info") -> Settings:
    settings = load_settings()
    configure_logs(settings.log_level or log_level)
    return settings


@contextmanager
def _hidden(*modules: str) -> Iterator[None]:
    absent: dict[str, Any] = {name: None for name in modules if name not in sys.modules}
    sys.modules.update(absent)
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]


@app.command()
@command
async def run(
    source: Annotated[str, typer.Argument(metavar="FILE|URL")],
    approve: Annotated[bool, typer.Option("--approve", help="Publish without asking.")] = False,
    reject: Annotated[str | None, typer.Option(metavar="REASON", help="Reject without asking.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to publish.")] = Path("out"),
    profile: ProfileOption = "default",
    sha256: Sha256 = None,
    md5: Md5 = None,
    subtitles: SubtitleFiles = None,
    as_json: Json = False,
) -> int:
    """Run the whole lifecycle on a stack of its own. Exit 0 published, 1 failed, 2 usage, 3 rejected."""
    if reject is not None and (approve or not reject):
        raise typer.BadParameter("give either --approve, or --reject with a reason")
    request = new_asset(source, profile, subtitles, sha256=sha256, md5=md5)
    settings = load_settings()
    temporal = await toolchain.find(toolchain.TEMPORAL, settings.temporal)
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with scratch_folder(settings.scratch_root) as home, dev_server(temporal, home, lasting=False) as server:
        # Temporal starts on one core while the other imports.
        with _hidden("grpc", "rich"):  # temporalio and structlog import them if they can, for nothing that we use
            from rushes.cli.display import show
            from workers.oneshot import Order, run_once

        order = Order(request, local_file(source), out, approve, reject)
        asset = await run_once(_settings("error"), home, server, order)
    show(asset, as_json)
    return {State.PUBLISHED: 0, State.REJECTED: REJECTED}.get(asset.state, FAILED)


@app.command()
@command
async def up(
    port: Port = DEFAULT_PORT,
    grpc_port: GrpcPort = None,
    workers: Annotated[bool, typer.Option(help="Without them, start `rushes worker` yourself.")] = True,
    as_json: Json = False,
) -> None:
    """Run Temporal and its UI, the gateway and workers, on loopback."""
    settings = _settings()

    def on_ready(stack: LocalStack) -> None:
        lines = [f"Gateway      {stack.url}", f"gRPC         {stack.grpc_address}", f"Temporal UI  {stack.temporal_ui}"]
        lines += [f"Console      {stack.url}/console/ (sign in with the token)"]
        lines += [f"Token        in {settings.stack_file}", "Try          rushes submit FILE"]
        print(stack.model_dump_json() if as_json else "\n".join(lines), flush=True)

    await run_stack(settings, port, _grpc_port(port, grpc_port), workers, on_ready)


@app.command()
@command
async def worker(
    queue: Annotated[
        list[str] | None,
        typer.Option(
            metavar="control|io|cpu|gpu|pool-NAME|fn-NAME", help="Can be repeated. By default, all but pools."
        ),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,  # as in --queue io cpu
) -> None:
    """Serve task queues."""
    settings, queues = _settings(), [*(queue or ()), *(more or ())] or list(map(str, Queue))
    check_queues([*queues, *(name for name in settings.queue_rates if name != FETCH_QUEUE)])
    client, stop = traced(await connect(settings), "worker"), on_stop_signal()
    async with monitored_worker(settings, client, queues, stop) as client:
        await work(settings, client, queues, stop)


@app.command()
@command
async def gateway(
    host: str = "127.0.0.1", port: Port = DEFAULT_PORT, grpc_port: GrpcPort = None, as_json: Json = False
) -> None:
    """Serve the API."""
    settings = _settings()
    with listen(host, port) as listener:
        settings.url = settings.url or f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        client = traced(await connect(settings), "gateway")
        await register_attributes(client)
        async with opened(settings) as (stores, catalog):
            assert catalog
            service = await Service.open(settings, catalog, stores, client)
            async with serving_grpc(service, host, _grpc_port(port, grpc_port)) as address, monitored_gateway(service):
                found = json.dumps({"url": settings.url, "grpc_address": address})
                print(found if as_json else f"Gateway  {settings.url}\ngRPC     {address}", flush=True)
                await serve(service, listener, on_stop_signal())


@app.command()
@command
async def doctor(as_json: Json = False) -> int:
    """Check the tools, the settings, the stores and the running stack."""
    findings = []
    async for finding in examine(_settings("error")):
        findings.append(finding)
        if not as_json:
            print(f"{finding.status:<8}{finding.check:<10}{finding.detail}")
    healthy = all(finding.status != "failed" for finding in findings)
    if as_json:
        print(json.dumps({"ok": healthy, "checks": [finding._asdict() for finding in findings]}, indent=2))
    return 0 if healthy else FAILED
