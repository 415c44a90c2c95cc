"""What lets work start before a source is whole: the part that has arrived, and a note of the work begun."""

import hashlib
import secrets
from collections.abc import AsyncGenerator
from contextlib import aclosing

from rushes.media.reader import Readable
from rushes.model.base import Model
from rushes.model.errors import Code, RushesError
from rushes.storage.joined import Joined
from rushes.storage.source import Source
from rushes.storage.store import Entry


class Tail(Model):
    """The end of the file, sent first because an MP4's index lies there. Only the bytes that follow can prove it."""

    offset: int
    size: int
    sha256: str


class Begun(Model):
    """It lies beside the source's parts, and is discarded with them."""

    basis: str
    tail: Tail | None = None  # the one that the work relied on
    plan: str | None = None  # the latest, whose cuts the next plan keeps


class Partial:
    """A source's beginning and its tail. A read ends where bytes are missing, as if the file were cut there.

    It does not wait: ffmpeg reads ahead, and would then outstay a chunk that has all it needs.
    """

    def __init__(self, head: Readable, tail: Readable, offset: int) -> None:
        self._head, self._tail, self._offset = head, tail, offset
        self.size = offset + tail.size

    async def read(self, start: int, end: int) -> AsyncGenerator[bytes]:
        reads = [self._head.read(start, min(end, self._offset))]
        if max(start, self._head.size) >= self._offset:
            reads.append(self._tail.read(max(0, start - self._offset), end - self._offset))
        for blocks in reads:
            async with aclosing(blocks):
                async for block in blocks:
                    yield block


async def keep_tail(source: Source, size: int, data: bytes) -> None:
    """The first one stays: work may rest on it."""
    if not 0 < len(data) < size:
        raise RushesError(Code.INVALID_REQUEST, "The tail must be shorter than the file, and not empty.")
    tail = Tail(offset=size - len(data), size=len(data), sha256=hashlib.sha256(data).hexdigest())
    if not await source.store.find(f"{source.folder}/tail.json", Tail):
        await source.store.put(f"{source.folder}/tail-{tail.sha256}", data)
        await source.store.create(f"{source.folder}/tail.json", tail.to_json())


async def begin(source: Source) -> Begun:
    """For a source that is still arriving."""
    begun = await recall(source)
    tail = await source.store.find(f"{source.folder}/tail.json", Tail)
    if not begun or begun.tail != tail:
        await remember(source, begun := Begun(basis=secrets.token_hex(16), tail=tail))
    return begun


async def resume(source: Source, sha256: str) -> Begun:
    """For a source that is whole. Work that relied on a false tail is abandoned."""
    begun = await recall(source)
    if begun and begun.tail:
        digest = hashlib.sha256()
        whole = await source.arrived()
        async for block in whole.read(begun.tail.offset, whole.size):
            digest.update(block)
        begun = begun if digest.hexdigest() == begun.tail.sha256 else None
    return begun or Begun(basis=sha256)


async def recall(source: Source) -> Begun | None:
    return await source.store.find(f"{source.folder}/begun.json", Begun)


async def remember(source: Source, begun: Begun) -> None:
    await source.store.put(f"{source.folder}/begun.json", begun.to_json())


async def open_source(source: Source, whole: bool) -> Readable:
    arrived = await source.arrived()
    if whole or not (begun := await recall(source)) or not (tail := begun.tail):
        return arrived
    stored = Entry(f"{source.folder}/tail-{tail.sha256}", tail.size)
    return Partial(arrived, Joined(source.store, [stored]), tail.offset)
