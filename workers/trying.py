"""The commands that load a function on this machine, as a worker would, with no stack."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, aclosing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rushes.cli.frame import Json, command, printable
from rushes.cli.functions import FunctionArgument, Input, read_input, show_outcome, show_signatures
from rushes.model.errors import Code, RushesError
lazy from rushes.flows.functions.configured import configured, hosting
lazy from rushes.flows.functions.directory import signature
lazy from rushes.logs import configure_logs
lazy from rushes.media.runner import Runner
lazy from rushes.model.base import parse
lazy from rushes.model.function import BUILT_IN, Call, FunctionId
lazy from rushes.settings import load_settings
lazy from rushes.storage import findings
lazy from rushes.storage.folder import FolderStore
lazy from rushes.storage.footage import store_file
lazy from rushes.storage.stores import Stores
lazy from workers import toolchain
lazy from workers.functions import BuiltInHosts, ffmpeg_for
lazy from workers.scratch import scratch_folder

app = typer.Typer()
ConfigFile = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="By default, RUSHES_CONFIG.")]


@app.command()
@command
async def check(config: ConfigFile = None, as_json: Json = False) -> None:
    """Load the config's functions and list them. If one reads frames or sound, see that ffmpeg is there."""
    settings, found = load_settings(), []
    if not (config := config or settings.config):
        raise typer.BadParameter("give --config, or set RUSHES_CONFIG")
    with scratch_folder(settings.scratch_root) as scratch, _log_shown():
        for name, hosted in configured(config).items():
            async with hosting(name, hosted, config, scratch) as host:
                await ffmpeg_for(host.declaration, settings)
                found.append(signature(name, host.declaration, hosted.rate_limit))
    show_signatures(found, as_json)


@app.command("try")
@command
async def try_function(
    name: FunctionArgument,
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help="Stands for the asset.")] = None,
    given: Input = "{}",
    config: ConfigFile = None,
    save: Annotated[Path | None, typer.Option(metavar="DIR", file_okay=False, help="Keep its files.")] = None,
    as_json: Json = False,
) -> None:
    """Call a function of the config, or a built-in one, on this machine. It needs no stack."""
    settings = load_settings()
    configure_logs(settings.log_level or "error")
    settings.config = config or settings.config
    call = parse(Call, {"function": name, "input": read_input(given), "tenant": "default", "step": name}, "call")
    wanted, known = FunctionId.of(name), configured(settings.config)
    async with AsyncExitStack() as held:
        scratch = held.enter_context(scratch_folder(settings.scratch_root))
        with _log_shown():
            if wanted.name in BUILT_IN:
                host = (await held.enter_async_context(aclosing(BuiltInHosts(settings, scratch)))).host(wanted)
                ffmpeg = await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
            elif settings.config and wanted in known:
                host = await held.enter_async_context(hosting(wanted, known[wanted], settings.config, scratch))
                ffmpeg = await ffmpeg_for(host.declaration, settings)
            else:
                there = ", ".join(map(str, known)) or "none. Name it with --config"
                raise RushesError(Code.UNKNOWN_FUNCTION, f"The config has no function {wanted}. It has: {there}.")
            store, runner = FolderStore(scratch / "store"), Runner(ffmpeg, scratch)
            asset = await store_file(store, "trial", file) if file else None
            outcome = await host.call(call.replace(asset=asset), Stores(store, store), runner)
        if asset:
            outcome = outcome.replace(findings=tuple((await findings.read(store, asset)).findings))
        if save:
            shutil.copytree(runner.out, save, dirs_exist_ok=True, copy_function=shutil.copyfile)
    show_outcome(outcome, as_json)


@contextmanager
def _log_shown() -> Iterator[None]:
    try:
        yield
    except RushesError as error:
        sys.stderr.writelines(f"{printable(line)}\n" for line in error.log)
        raise
