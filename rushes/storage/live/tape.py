"""What has been recorded. Each part of the source ends with a mark, from which any worker can go on."""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator, Callable
from typing import Self

from rushes.media.reader import read_bytes
from rushes.media.splice import PACKET, Position, Splicer
from rushes.model import limits
from rushes.model.asset import Intake
from rushes.model.recording import Ending
from rushes.storage.live.address import Address
from rushes.storage.source import PART, Source

# A null packet, which every demuxer skips. So the mark is stored with its frames, or not at all.
_NULL = bytes.fromhex("471fff10")
_LONGEST_PAUSE = 5  # seconds between parts, which is the most that a worker's death takes from before it


class Mark(Position):
    segment: int | None = None  # of HLS, the next one
    stream: int = 0  # whose number that is


class Over(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Tape:
    def __init__(self, source: Source, size: int, mark: Mark, intake: Intake, on_mark: Callable[[Mark], None]) -> None:
        assert intake.recording
        self.mark = mark  # with what is waiting to be stored
        self._source, self._stored, self._size, self._on_mark = source, size, size, on_mark
        self._seconds = intake.recording.limit
        self._room = min(limits.SOURCE_BYTES, limits.SOURCE_BYTES if intake.room is None else intake.room)
        self._waiting: list[bytes] = []
        self._storing: asyncio.Task[None] | None = None
        self._stored_at = time.monotonic()

    @classmethod
    async def open(cls, source: Source, intake: Intake, on_mark: Callable[[Mark], None]) -> Self:
        stored, mark = await source.arrived(), Mark()
        if stored.size:
            mark = Mark.model_validate_json(await read_bytes(stored, stored.size - PACKET + len(_NULL), PACKET))
        on_mark(mark)
        return cls(source, stored.size, mark, intake, on_mark)

    def tune(self, address: Address) -> None:
        """Another stream has numbers of its own. Another query is likely the same stream, with a new signature."""
        stream = zlib.crc32(f"{address.host}:{address.port}{address.path}".encode())
        if stream != self.mark.stream:
            self.mark = self.mark.replace(segment=None, stream=stream)

    def splicer(self, after_break: bool) -> Splicer:
        if self.mark.seconds >= self._seconds:
            raise Over("limit")
        return Splicer(self.mark.replace(shift=None) if after_break else self.mark, self._seconds)

    async def add(self, frames: bytes, splicer: Splicer, segment: int | None = None) -> None:
        """They are stored in the background, since the stream does not wait."""
        if not frames:
            return
        if self._size + len(frames) + PACKET > self._room:
            raise Over("limit" if self._room == limits.SOURCE_BYTES else "quota")
        self._waiting.append(frames)
        self._size += len(frames)
        self.mark = Mark(**dict(splicer.position) | {"segment": segment, "stream": self.mark.stream})
        if splicer.full:
            raise Over("limit")
        # Longer parts as it goes on, so that a day's are not too many to list.
        due = time.monotonic() - self._stored_at >= min(_LONGEST_PAUSE, 0.5 + self.mark.seconds / 600)
        busy, backlog = self._storing and not self._storing.done(), self._size - self._stored
        if backlog >= 8 * PART or (not busy and (due or backlog >= PART or segment is not None)):
            await self._store()

    async def flush(self) -> None:
        await self._store()
        await self._store()

    async def _store(self) -> None:
        """Wait for the part under way, and start the next."""
        if self._storing:
            await asyncio.shield(self._storing)
        if self._waiting:
            mark = self.mark.model_dump_json(exclude_defaults=True).encode()
            part, self._waiting = b"".join([*self._waiting, (_NULL + mark).ljust(PACKET)]), []
            self._size += PACKET
            self._storing, self._stored_at = asyncio.create_task(self._append(part, self.mark)), time.monotonic()

    async def _append(self, part: bytes, mark: Mark) -> None:
        async def whole() -> AsyncIterator[bytes]:
            yield part

        self._stored = await self._source.append(self._stored, whole())
        self._on_mark(mark)
