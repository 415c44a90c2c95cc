"""A watched folder or bucket prefix. Its files belong to others, who may still be writing them."""

import asyncio
import fcntl
import os
import signal
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rushes.model.config import Watch
from rushes.model.errors import Code, RushesError
from rushes.storage.blocks import read_blocks
lazy from rushes.storage.s3_inbox import S3Inbox


class Dropped(NamedTuple):
    name: str
    size: int
    stamp: str  # changes when the content does
    touched: float  # when it last changed, in epoch seconds


class Inbox(ABC):
    @abstractmethod
    async def files(self) -> list[Dropped]: ...

    @abstractmethod
    def read(self, file: Dropped, offset: int = 0) -> AsyncIterator[bytes]:
        """Raises SOURCE_CHANGED, before the last block at the latest, if it is no longer the file that was listed."""

    @abstractmethod
    async def move(self, file: Dropped, to: str) -> None:
        """Leaves a file that has changed where it is."""

    def being_written(self, file: Dropped) -> bool:
        return False

    async def close(self) -> None:  # noqa: B027
        pass


def open_inbox(watch: Watch) -> Inbox:
    if watch.location.startswith("s3://"):
        return S3Inbox(watch)
    return FolderInbox(Path(watch.location), watch.move_to)


class FolderInbox(Inbox):
    def __init__(self, root: Path, taken: str | None) -> None:
        self._root, self._taken = root, taken

    async def files(self) -> list[Dropped]:
        try:
            os.scandir(self._root).close()  # a walk takes what it may not read for empty
        except OSError as error:
            message = f"The watched folder {self._root} cannot be read: {error.strerror}."
            raise RushesError(Code.SOURCE_NOT_FOUND, message) from None
        return await asyncio.to_thread(lambda: list(self._walk()))

    def _walk(self) -> Iterator[Dropped]:
        for parent, folders, names in os.walk(self._root):
            folder = Path(parent).relative_to(self._root)
            folders[:] = [name for name in folders if (folder / name).as_posix() != self._taken]
            yield from filter(None, (self._look((folder / name).as_posix()) for name in names))

    def _look(self, name: str) -> Dropped | None:
        with suppress(FileNotFoundError):
            # A link is not followed: it could lead to any file of this machine.
            if stat.S_ISREG((found := (self._root / name).lstat()).st_mode):
                # Copying tools set the modification time back, but cannot do that to the change time.
                return Dropped(name, found.st_size, f"{found.st_size}-{found.st_mtime_ns}", found.st_ctime)
        return None

    def _unchanged(self, file: Dropped) -> bool:
        now = self._look(file.name)
        return now is not None and now.stamp == file.stamp

    def being_written(self, file: Dropped) -> bool:
        """Linux refuses a read lease while a writer has the file open. Where leases do not work, nothing is known."""
        if sys.platform != "linux":
            return False
        try:
            with (self._root / file.name).open("rb") as opened:
                fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease must not end the process
                fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    async def read(self, file: Dropped, offset: int = 0) -> AsyncIterator[bytes]:
        async for block in read_blocks(self._root / file.name, offset):
            if not self._unchanged(file):
                break
            yield block
            if (offset := offset + len(block)) == file.size:
                return
        if offset != file.size:
            raise RushesError(Code.SOURCE_CHANGED)

    async def move(self, file: Dropped, to: str) -> None:
        if self._unchanged(file):
            (self._root / to).parent.mkdir(parents=True, exist_ok=True)
            (self._root / file.name).rename(self._root / to)
