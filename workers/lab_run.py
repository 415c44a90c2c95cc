"""Running the lab's flow. Its sources are no assets, so they go straight into the private store, and out again."""

import asyncio
import os
import secrets
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from rushes.cli.folders import files_in
from rushes.cli.frame import printable
from rushes.cli.sources import local_file, profile_choice
from rushes.client import AsyncClient
from rushes.flows.lab.report import Report
from rushes.flows.lab.trial import SOURCE_PREFIX, Order
from rushes.lifeline import Lifeline
from rushes.model.base import parse
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import FlowRun, NewRun
from rushes.model.names import IDLE_PRIORITY
from rushes.model.profile import Profile, Trim, named_profile
from rushes.settings import Settings
from rushes.storage import layout
from rushes.storage.footage import store_file
from rushes.storage.stores import Stores
from workers import toolchain
from workers.scratch import locked, scratch_folder


@dataclass(frozen=True)
class Experiment:
    sources: dict[str, Path]  # by title
    profiles: dict[str, Profile]  # the baseline first
    offsets: list[float]

    @classmethod
    def of(
        cls,
        settings: Settings,
        sources: Sequence[Path],
        profiles: Sequence[str],
        start: float,
        seconds: float,
        offsets: Sequence[float],
    ) -> Self:
        found = [each for path in sources for each in (files_in(path) if path.is_dir() else [local_file(str(path))])]
        paths, chosen = list(dict.fromkeys(filter(None, found))), list(dict.fromkeys(profiles))
        trim, loaded = parse(Trim, {"start": start, "end": start + seconds}, "--start and --seconds"), []
        for choice in map(profile_choice, chosen):
            profile = named_profile(choice, settings.profiles_folder) if isinstance(choice, str) else choice
            if not profile.video:
                raise RushesError(Code.INVALID_REQUEST, "The lab measures pictures, and a profile takes only sound.")
            loaded.append(profile.replace(trim=trim, watermark=None))
        titles = _short([path.name for path in paths], list(map(str, paths)))
        names = _short([Path(each).stem for each in chosen], chosen)
        return cls(dict(zip(titles, paths, strict=True)), dict(zip(names, loaded, strict=True)), sorted({0, *offsets}))

    def trials(self, stored: dict[str, str]) -> list[Any]:
        fields = (
            {"source": stored[title], "title": title, "name": name, "profile": profile, "crf_offset": offset}
            for title in self.sources
            for offset in self.offsets
            for name, profile in self.profiles.items()  # side by side in time, so that they meet the same load
        )
        return [parse(Order, each, "trial").model_dump(mode="json") for each in fields]


def _short(names: Sequence[str], paths: Sequence[str]) -> list[str]:
    """A name that two share gives way to the path."""
    counts = Counter(names)
    return [printable(name if counts[name] == 1 else path) for name, path in zip(names, paths, strict=True)]


async def run_experiment(settings: Settings, experiment: Experiment) -> Report:
    stored = {title: SOURCE_PREFIX + secrets.token_hex(16) for title in experiment.sources}
    given = {"trials": experiment.trials(stored), "baseline": next(iter(experiment.profiles))}
    flow = files("rushes.flows.lab").joinpath("lab.yaml").read_text()
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    async with AsyncExitStack() as held:
        if not settings.url and not _stack_runs(settings):
            settings = await held.enter_async_context(_own_stack(settings))
        client = await held.enter_async_context(AsyncClient(settings.url, settings.token))
        await client.functions()  # a wrong token should not cost the upload
        stores = Stores.open(settings)
        held.push_async_callback(stores.close)
        for title, path in experiment.sources.items():
            held.push_async_callback(stores.private.clear, layout.asset(stored[title]))
            await store_file(stores.private, stored[title], path)
        run = await client.start_flow(NewRun(flow="lab", files={"lab": flow}, input=given, priority=IDLE_PRIORITY))
        try:
            run = await client.wait_for_run(run.id, _Progress())
        except asyncio.CancelledError:
            with suppress(RushesError):
                await client.cancel_run(run.id)
            raise
    if run.error or run.state != "succeeded":
        raise RushesError(
            *((run.error.code, run.error.message) if run.error else (Code.WRONG_STATE, "It was cancelled."))
        )
    return Report.model_validate(run.output)


class _Progress:
    def __init__(self) -> None:
        self._said = ""

    def __call__(self, run: FlowRun) -> None:
        counted = next((step for step in run.steps if step.items), None)
        line = f"{counted.items_done} of {counted.items} trials" if counted and counted.items_done else run.notice
        if line and line != self._said:
            self._said = line
            print(printable(line), file=sys.stderr)


def _stack_runs(settings: Settings) -> bool:
    try:
        with locked(settings.home):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@asynccontextmanager
async def _own_stack(settings: Settings) -> AsyncIterator[Settings]:
    """It never has the stores or the catalog that the environment names for a real deployment."""
    await toolchain.find(toolchain.TEMPORAL, settings.temporal)  # here, where an installation's progress shows
    await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
    kept = ("RUSHES_FFMPEG", "RUSHES_TEMPORAL", "RUSHES_SLOTS")
    environment = {k: v for k, v in os.environ.items() if k in kept or not k.startswith(("RUSHES_", "TEMPORAL_"))}
    with scratch_folder(settings.scratch_root) as scratch, closing(Lifeline()) as lifeline:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "workers", "up", "--port", "0", "--json"),
            env=environment | {"RUSHES_HOME": str(home := scratch / "home"), "RUSHES_LOG_LEVEL": "error"},
            stdin=lifeline.stdin,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        lifeline.tie(process.pid)
        try:
            assert process.stdout
            await process.stdout.readline()
            own = Settings.model_construct(home=home)
            if not (stack := own.local_stack()):
                raise RushesError(Code.UNAVAILABLE, "The lab's own stack did not start.")
            yield own.model_copy(update={"url": stack.url, "token": stack.token})
        finally:
            with suppress(ProcessLookupError):
                process.kill()  # it has nothing to keep, and its children go with it
            await process.wait()
