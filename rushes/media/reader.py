"""The range reader: the one way in which ffmpeg gets at stored bytes."""

import asyncio
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Protocol


class Readable(Protocol):
    size: int

    def read(self, start: int, end: int) -> AsyncGenerator[bytes]: ...


async def read_bytes(readable: Readable, start: int, count: int) -> bytes:
    return b"".join([block async for block in readable.read(start, min(start + count, readable.size))])


class Excerpt:
    """Ranges of a file, read as one file."""

    def __init__(self, whole: Readable, ranges: Sequence[tuple[int, int]]) -> None:
        self._whole, self._ranges = whole, ranges
        self.size = sum(end - start for start, end in ranges)

    async def read(self, start: int, end: int) -> AsyncGenerator[bytes]:
        for low, high in self._ranges:
            async with aclosing(self._whole.read(low + max(start, 0), min(high, low + end))) as blocks:
                async for block in blocks:
                    yield block
            start, end = start - (high - low), end - (high - low)


@asynccontextmanager
async def serve(readable: Readable, on_bytes: Callable[[], None]) -> AsyncIterator[str]:
    """Serve the bytes at a secret loopback URL.

    ffmpeg takes a broken read for the end of the file and exits 0, so the read's error is raised here.
    """
    path = f"/{secrets.token_hex(16)}"
    failures: list[Exception] = []
    replies: set[asyncio.Task[None]] = set()

    async def reply(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # ffmpeg hangs up whenever it seeks.
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            request = await reader.readuntil(b"\r\n\r\n")
            if not request.startswith(f"GET {path} ".encode()):
                return
            wanted = re.search(rb"\nRange: bytes=(\d+)-", request)
            start, size = min(int(wanted[1]) if wanted else 0, readable.size), readable.size
            writer.write(
                f"HTTP/1.1 206 Partial Content\r\nContent-Range: bytes {start}-{size - 1}/{size}\r\n"
                f"Content-Length: {size - start}\r\nConnection: close\r\n\r\n".encode()
            )
            async with aclosing(readable.read(start, size)) as blocks:
                while block := await next_block(blocks):
                    writer.write(block)
                    await writer.drain()
                    on_bytes()
            writer.close()
            await writer.wait_closed()

    async def next_block(blocks: AsyncGenerator[bytes]) -> bytes:
        try:
            return await anext(blocks, b"")
        except Exception as error:
            failures.append(error)
            return b""

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(reply(reader, writer))
        replies.add(task)
        task.add_done_callback(replies.discard)
        task.add_done_callback(lambda _: None if writer.is_closing() else writer.transport.abort())

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{path}"
    except Exception:
        if not failures:
            raise
    finally:
        server.close()
        for task in replies:
            task.cancel()
        await asyncio.gather(*replies, return_exceptions=True)
    if failures:
        raise failures[0]
