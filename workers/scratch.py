"""A worker's scratch folder. What a killed worker left behind, the next one removes."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "rushes-scratch-"  # the root can be a shared folder, which holds a `rushes-private` or a `rushes-main` too


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Raises BlockingIOError while another process holds the folder. The lock ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as held:
        with locked(root, wait=True):  # or another worker could take a new folder for an abandoned one
            for other in root.glob(f"{_PREFIX}*"):
                with suppress(OSError), locked(other):
                    shutil.rmtree(other)
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root)).absolute()
            held.enter_context(locked(folder))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
