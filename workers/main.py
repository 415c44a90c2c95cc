"""The `rushes` command. Each subcommand imports what it needs when it runs, so that all start quickly."""

import asyncio
import gc
import json
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rushes.cli import assets
from rushes.cli.frame import FAILED, REJECTED, Json, Md5, ProfileOption, Sha256, SubtitleFiles, command
from rushes.model.names import DEFAULT_PORT, Queue
from rushes.model.state import State

if TYPE_CHECKING:
    from rushes.settings import LocalStack, Settings

app = typer.Typer(
    help="Takes an upload to a reviewed, published stream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(assets.app)
app.add_typer(keys := typer.Typer(help="API keys.", no_args_is_help=True), name="keys")
Port = Annotated[int, typer.Option(min=0, max=65535, help="The gateway's port.")]


def _settings(log_level: str = "info") -> "Settings":
    from rushes.logs import configure_logs
    from rushes.settings import load_settings

    settings = load_settings()
    configure_logs(settings.log_level or log_level)
    return settings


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
    from rushes.cli.sources import local_file, new_asset
    from rushes.settings import load_settings
    from workers import toolchain
    from workers.devserver import dev_server
    from workers.scratch import scratch_folder

    if reject is not None and (approve or not reject):
        raise typer.BadParameter("give either --approve, or --reject with a reason")
    request = new_asset(source, profile, subtitles, sha256=sha256, md5=md5)
    settings = load_settings()
    temporal = await toolchain.find(toolchain.TEMPORAL, settings.temporal)
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with scratch_folder(settings.scratch_root) as home, dev_server(temporal, home, lasting=False) as server:
        # Temporal starts on one core while the other imports. Imports make no garbage worth looking for.
        gc.disable()
        from rushes.cli.display import show
        from workers.oneshot import Order, run_once

        gc.freeze()
        gc.enable()
        order = Order(request, local_file(source), out, approve, reject)
        asset = await run_once(_settings("error"), home, server, order)
    show(asset, as_json)
    return {State.PUBLISHED: 0, State.REJECTED: REJECTED}.get(asset.state, FAILED)


@app.command()
@command
async def up(
    port: Port = DEFAULT_PORT,
    workers: Annotated[bool, typer.Option(help="Without them, start `rushes worker` yourself.")] = True,
    as_json: Json = False,
) -> None:
    """Run Temporal and its UI, the gateway and workers, on loopback."""
    from workers.stack import run_stack

    settings = _settings()

    def on_ready(stack: "LocalStack") -> None:
        lines = [f"Gateway      {stack.url}", f"Temporal UI  {stack.temporal_ui}"]
        lines += [f"Token        in {settings.stack_file}", "Try          rushes submit FILE"]
        print(stack.model_dump_json() if as_json else "\n".join(lines), flush=True)

    await run_stack(settings, port, workers, on_ready)


@app.command()
@command
async def worker(
    queue: Annotated[list[Queue] | None, typer.Option(help="Can be repeated. By default, all.")] = None,
    more: Annotated[list[Queue] | None, typer.Argument(hidden=True)] = None,  # as in --queue io cpu
) -> None:
    """Serve task queues."""
    from rushes.temporal import connect
    from workers.roles import on_stop_signal, work

    settings = _settings()
    await work(settings, await connect(settings), [*(queue or ()), *(more or ())] or list(Queue), on_stop_signal())


@app.command()
@command
async def gateway(host: str = "127.0.0.1", port: Port = DEFAULT_PORT, as_json: Json = False) -> None:
    """Serve the API."""
    from rushes.gateway.service import Service
    from rushes.temporal import connect, register_attributes
    from workers.roles import listen, on_stop_signal, opened, serve

    settings = _settings()
    with listen(host, port) as listener:
        settings.url = settings.url or f"http://{host}:{listener.getsockname()[1]}"
        client = await connect(settings)
        await register_attributes(client)
        async with opened(settings) as (stores, catalog):
            assert catalog
            service = await Service.open(settings, catalog, stores, client)
            print(json.dumps({"url": settings.url}) if as_json else f"Gateway  {settings.url}", flush=True)
            await serve(service, listener, on_stop_signal())


@keys.command("create")
@command
async def create_key(
    role: Annotated[list[str], typer.Option(metavar="submit|review|admin", help="Can be repeated.")],
    tenant: str = "default",
    name: Annotated[str, typer.Option(help="Recorded with the key's decisions.")] = "",
    as_json: Json = False,
) -> None:
    """Make a token. It is shown only now. Run this where the catalog can be reached."""
    from rushes.catalog.catalog import Catalog
    from rushes.model.base import parse
    from rushes.model.caller import Caller

    caller = parse(Caller, {"name": name or f"key-{os.urandom(4).hex()}", "tenant": tenant, "roles": role}, "key")
    token = await (await Catalog.open(_settings().catalog_url)).keys.create(caller)
    print(json.dumps({"token": token, **caller.model_dump(mode="json")}) if as_json else token)


@app.command()
@command
async def doctor(as_json: Json = False) -> int:
    """Check the tools, the settings, the stores and the running stack."""
    from workers.doctor import examine

    findings = []
    async for finding in examine(_settings("error")):
        findings.append(finding)
        if not as_json:
            print(f"{finding.status:<8}{finding.check:<10}{finding.detail}")
    healthy = all(finding.status != "failed" for finding in findings)
    if as_json:
        print(json.dumps({"ok": healthy, "checks": [finding._asdict() for finding in findings]}, indent=2))
    return 0 if healthy else FAILED
