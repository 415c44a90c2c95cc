"""For your own test suite: check saved histories against the installed Rushes, and make a failure happen again."""

import asyncio
import shutil
import tempfile
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rushes.settings import Settings
from workers.replay.checking import replay
from workers.replay.histories import files_at, read_runs
from workers.replay.rerun import find_activity, run_activity


def assert_replays(*paths: str | Path) -> None:
    """Each is a history, or a folder of them. The failure says where each run that does not fit parts from the code."""
    __tracebackhide__ = True
    if not paths:
        raise AssertionError("No history was given.")
    files = [file for path in paths for file in files_at(Path(path))]
    if parted := [f"{file}: {run}" for file in files for run in _wait(replay(read_runs(file))) if run.parting]:
        raise AssertionError("\n".join(parted))


def rerun(history: str | Path, store: str | Path, activity: str | None = None, **settings: Any) -> Any:
    """Run the activity that failed last, or the one of this name or summary. Returns or raises what it does.

    `store` is a folder laid out like the private store. The activity works on a copy of it, publishes into a
    temporary folder, and takes no settings from the environment.
    """
    scheduled = find_activity(read_runs(Path(history)), activity)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        shutil.copytree(store, home / "private")
        defaults = {name: each.get_default(call_default_factory=True) for name, each in Settings.model_fields.items()}
        apart: dict[str, Any] = defaults | {"home": home, "private_store": str(home / "private")} | settings
        return _wait(run_activity(scheduled, Settings(**apart)))


def _wait[T](job: Coroutine[Any, Any, T]) -> T:
    with ThreadPoolExecutor(1) as thread:  # an async test has a loop running in this one
        return thread.submit(asyncio.run, job).result()
