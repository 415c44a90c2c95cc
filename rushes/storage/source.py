"""A source is an append-only list of immutable parts, sealed with its hash."""

import asyncio
import hashlib
import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import aclosing

from rushes.model import limits
from rushes.model.asset import Intake, Verified
from rushes.model.base import Model
from rushes.model.errors import Code, RushesError
from rushes.storage import layout
from rushes.storage.joined import Joined
from rushes.storage.store import Entry, Store
from rushes.tasks import together

PART = 8 * 2**20


class Seal(Model):
    parts: tuple[int, ...]  # their sizes
    sha256: str
    md5: str | None


class Digest:
    """The hashes of the bytes seen so far. MD5 is slow, so it is taken only on request."""

    def __init__(self, md5: bool) -> None:
        self.size = 0
        self.sha256 = hashlib.sha256()
        self.md5 = hashlib.md5(usedforsecurity=False) if md5 else None

    async def update(self, data: bytes) -> None:
        await together(*(asyncio.to_thread(kind.update, data) for kind in (self.sha256, self.md5) if kind))
        self.size += len(data)


class Source:
    def __init__(self, store: Store, asset_id: str, generation: int) -> None:
        self.store = store
        self.folder = layout.source(asset_id, generation)
        self._generation = generation

    def _key(self, offset: int) -> str:
        return f"{self.folder}/parts/{offset:016d}"

    async def _parts(self) -> list[Entry]:
        return await self.store.list(f"{self.folder}/parts")

    async def received(self) -> int:
        return sum(part.size for part in await self._parts())

    async def append(self, offset: int, blocks: AsyncIterable[bytes], digest: Digest | None = None) -> int:
        """Add bytes at `offset`, which must be the end, and return the new end.

        What arrived before a broken connection is kept. Each part is stored while the next one arrives.
        """
        parts = _in_parts(blocks)

        async def keep(part: bytes) -> None:
            if offset + len(part) > limits.SOURCE_BYTES:
                raise RushesError(Code.OVER_LIMIT, f"The file is over {limits.SOURCE_BYTES // 2**40} TiB.")
            key = self._key(offset)
            # A write whose reply was lost finds its own bytes when the S3 client repeats it.
            if not await self.store.create(key, part) and await self.store.get(key) != part:
                raise RushesError(Code.WRONG_OFFSET, "Another upload wrote at this offset first.")

        async with aclosing(parts):
            part = await anext(parts)
            while isinstance(part, bytes):
                size = len(part)
                part, *_ = await together(anext(parts), keep(part), *([digest.update(part)] if digest else []))
                offset += size
        if part:
            raise part
        return offset

    async def digest(self, md5: bool, on_bytes: Callable[[int], None]) -> Digest:
        """Hash what is stored."""
        digest = Digest(md5)
        stored = Joined(self.store, await self._parts())
        async with aclosing(stored.read(0, stored.size)) as blocks:
            async for block in blocks:
                await digest.update(block)
                on_bytes(digest.size)
        return digest

    async def seal(self, digest: Digest) -> Seal:
        sizes = tuple(part.size for part in await self._parts())
        if sum(sizes) != digest.size:
            raise RushesError(Code.SOURCE_CHANGED)
        seal = Seal(parts=sizes, sha256=digest.sha256.hexdigest(), md5=digest.md5 and digest.md5.hexdigest())
        await self.store.put(f"{self.folder}/seal.json", seal.to_json())
        return seal

    async def sealed(self) -> Seal | None:
        return await self.store.find(f"{self.folder}/seal.json", Seal)

    def verify(self, seal: Seal, intake: Intake) -> Verified:
        for name, wanted, found in (("SHA-256", intake.sha256, seal.sha256), ("MD5", intake.md5, seal.md5)):
            if wanted and wanted != found:
                raise RushesError(Code.CHECKSUM_MISMATCH, f"The source's {name} is {found}, not {wanted}.")
        return Verified(generation=self._generation, size=sum(seal.parts), sha256=seal.sha256)

    async def arrived(self) -> Joined:
        if not (seal := await self.sealed()):
            return Joined(self.store, await self._parts())
        entries, offset = [], 0
        for size in seal.parts:
            entries.append(Entry(self._key(offset), size))
            offset += size
        return Joined(self.store, entries)


async def _in_parts(blocks: AsyncIterable[bytes]) -> AsyncGenerator[bytes | Exception | None]:
    """Parts, then None or the error that broke the stream: raised here, it would cancel a part's write."""
    held: list[bytes] = []
    size, ending = 0, None
    began = flushed = time.monotonic()
    try:
        async for block in blocks:
            held.append(block)
            size += len(block)
            # A slow stream is stored every second, so that encoding can follow it. A long one needs that less often.
            if size >= PART or (size and (now := time.monotonic()) - flushed > max(1, (now - began) / 100)):
                yield b"".join(held)
                held, size, flushed = [], 0, time.monotonic()
    except Exception as error:
        ending = error
    if size:
        yield b"".join(held)
    yield ending
