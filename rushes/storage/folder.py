import asyncio
import errno
import fcntl
import hashlib
import os
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rushes.model.errors import Code, RushesError
from rushes.model.revision import Stored
from rushes.storage.store import BLOCK, Entry, Headers, Missing, Store

_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)
_COMMIT_TRIES = 5


class FolderStore(Store):
    """Objects as files. Headers are not kept: whoever serves the folder derives them from the key."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._has_written = False

    def path(self, key: str) -> Path:
        if self.check(key).startswith(".") or "/." in key:  # our own unfinished files
            raise Missing(key)
        return self.root / key

    async def put(self, key: str, data: bytes | AsyncIterable[bytes], headers: Headers | None = None) -> None:
        with _errors(key), self._draft() as file:
            if isinstance(data, bytes):
                await asyncio.to_thread(file.write, data)
            else:
                async for block in data:
                    await asyncio.to_thread(file.write, block)
            await asyncio.to_thread(self._commit, file, key, os.replace)

    async def create(self, key: str, data: bytes) -> bool:
        with _errors(key), self._draft() as file:
            await asyncio.to_thread(file.write, data)
            try:
                await asyncio.to_thread(self._commit, file, key, os.link)
            except FileExistsError:
                return False
            return True

    async def adopt(self, source: Store, file: Stored, key: str) -> bool:
        """By a hard link. Objects are replaced and never written to, so two keys can share one."""

        def link(theirs: Path, ours: Path) -> bool:
            with suppress(OSError), theirs.open("rb", buffering=0) as opened:
                ours.parent.mkdir(parents=True, exist_ok=True)
                same_disk = os.fstat(opened.fileno()).st_dev == ours.parent.stat().st_dev
                if same_disk and hashlib.file_digest(opened, "sha256").hexdigest() == file.sha256:
                    os.link(theirs, ours)
                    return True
            return False

        if not isinstance(source, FolderStore):
            return False
        # A thread cannot be cancelled, and must not make its link after the sweep that follows a cancel.
        linking = asyncio.ensure_future(asyncio.to_thread(link, source.path(file.key), self.path(key)))
        try:
            return await asyncio.shield(linking)
        finally:
            await linking

    async def flush(self, keys: Iterable[str]) -> None:
        folders = {
            parent for folder in {key.rpartition("/")[0] for key in keys} for parent in Path(folder, "_").parents
        }
        with _errors("a flush"):
            await asyncio.to_thread(_sync, *(self.root / folder for folder in folders))

    async def read(self, key: str, start: int = 0, end: int | None = None) -> AsyncGenerator[bytes]:
        with _errors(key, reading=True), self.path(key).open("rb", buffering=0) as file:
            end = os.fstat(file.fileno()).st_size if end is None else end
            file.seek(start)
            while start < end:
                block = await asyncio.to_thread(file.read, min(BLOCK, end - start))
                if not block:
                    raise RushesError(Code.DAMAGED_OBJECT, f"{key} is shorter than it was.")
                start += len(block)
                yield block

    async def size(self, key: str) -> int:
        with _errors(key, reading=True), self.path(key).open("rb") as file:
            return os.fstat(file.fileno()).st_size

    async def list(self, folder: str) -> list[Entry]:
        def walk() -> Iterator[Entry]:
            for parent, _, names in os.walk(self.path(folder) if folder else self.root, onerror=_unless_missing):
                for path in (Path(parent, name) for name in names if not name.startswith(".")):
                    with suppress(FileNotFoundError):  # deleted since it was listed
                        yield Entry(path.relative_to(self.root).as_posix(), path.stat().st_size)

        with _errors(folder):
            return await asyncio.to_thread(lambda: sorted(walk()))

    async def delete(self, keys: Iterable[str]) -> None:
        def remove() -> None:
            for key in keys:
                self.path(key).unlink(missing_ok=True)
                with suppress(OSError):  # stops at the first folder that still holds something
                    for folder in Path(key).parents[:-1]:
                        (self.root / folder).rmdir()

        with _errors("a delete"):
            await asyncio.to_thread(remove)

    @contextmanager
    def _draft(self) -> Iterator[BinaryIO]:
        path = self.root / f".draft-{secrets.token_hex(8)}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not self._has_written:
            self._has_written = True
            self._remove_dead_drafts()
        try:
            with path.open("wb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield file
        finally:
            path.unlink(missing_ok=True)

    def _remove_dead_drafts(self) -> None:
        """A writer's lock ends with its process. A new draft that is still empty may be about to be locked."""
        for path in self.root.glob(".draft-*"):
            with suppress(OSError), path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if path.stat().st_size or time.time() - path.stat().st_mtime > 60:
                    path.unlink()

    def _commit(self, file: BinaryIO, key: str, move: Callable[[str, Path], None]) -> None:
        file.flush()
        os.fsync(file.fileno())
        path = self.path(key)
        for tries_left in reversed(range(_COMMIT_TRIES)):
            try:
                with suppress(FileExistsError):  # or `create` would take it for the object's
                    path.parent.mkdir(parents=True, exist_ok=True)
                move(file.name, path)
                break
            except FileNotFoundError:  # a delete found the folder still empty, and removed it
                if not tries_left:
                    raise
        _sync(path.parent)


def _unless_missing(error: OSError) -> None:
    """A folder that cannot be read is not an empty one: a takedown or an erasure would pass over it."""
    if error.errno not in _NO_SUCH_FILE:
        raise error


def _sync(*folders: Path) -> None:
    """Or a power cut could forget the names in them."""
    for folder in folders:
        opened = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(opened)
        finally:
            os.close(opened)


@contextmanager
def _errors(key: str, reading: bool = False) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if reading and error.errno in _NO_SUCH_FILE:
            raise Missing(key) from None
        raise RushesError(Code.STORAGE_ERROR, f"The store failed at {key}: {error.strerror}.") from error
