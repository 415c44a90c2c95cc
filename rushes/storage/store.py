from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from rushes.model.base import Model
from rushes.model.errors import Code, RushesError
from rushes.model.revision import Stored

BLOCK = 2**20
IN_PARTS_FROM = 8 * 2**20  # a smaller object is written in one request


class Entry(NamedTuple):
    key: str
    size: int


@dataclass(frozen=True)
class Headers:
    content_type: str
    cache_control: str


class Missing(RushesError):
    def __init__(self, key: str) -> None:
        super().__init__(Code.DAMAGED_OBJECT, f"The store has no {key}.")


class Store(ABC):
    """Keys are paths with slashes. An object appears whole or not at all."""

    def check(self, key: str) -> str:
        """Keys can come from a URL, and file systems and some S3 servers resolve them to outside the store."""
        if "\\" in key or "\0" in key or any(part in ("", ".", "..") for part in key.split("/")):
            raise Missing(key)
        return key

    @abstractmethod
    async def put(self, key: str, data: bytes | AsyncIterable[bytes], headers: Headers | None = None) -> None: ...

    @abstractmethod
    async def create(self, key: str, data: bytes) -> bool:
        """Write the object unless it exists. Of two racing writers, one gets True."""

    @abstractmethod
    def read(self, key: str, start: int = 0, end: int | None = None) -> AsyncGenerator[bytes]:
        """The bytes from `start` up to, not including, `end`."""

    @abstractmethod
    async def size(self, key: str) -> int: ...

    @abstractmethod
    async def list(self, folder: str) -> list[Entry]:
        """Everything below the folder, sorted by key."""

    @abstractmethod
    async def delete(self, keys: Iterable[str]) -> None: ...

    async def close(self) -> None:  # noqa: B027
        pass

    async def adopt(self, source: Store, file: Stored, key: str) -> bool:
        """Take in a file of a store nearby without moving its bytes, if they have its hash. False if it did not."""
        return False

    async def flush(self, keys: Iterable[str]) -> None:  # noqa: B027
        """What was adopted is durable after this."""

    async def abort_uploads(self, folder: str) -> None:  # noqa: B027
        """Drop what writers that were killed had begun below the folder. No listing shows it, but it is billed."""

    async def get(self, key: str) -> bytes:
        async with aclosing(self.read(key)) as blocks:
            return b"".join([block async for block in blocks])

    async def load[M: Model](self, key: str, kind: type[M]) -> M:
        return kind.from_record(await self.get(key))

    async def find[M: Model](self, key: str, kind: type[M]) -> M | None:
        try:
            return await self.load(key, kind)
        except Missing:
            return None

    async def clear(self, folder: str) -> None:
        await self.delete(entry.key for entry in await self.list(folder))
