import asyncio
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from rushes.storage.store import BLOCK


async def read_blocks(
    path: Path, offset: int = 0, on_bytes: Callable[[int], None] = lambda _: None
) -> AsyncIterator[bytes]:
    """A local file from `offset` on. `on_bytes` gets the offset that was reached."""
    with path.open("rb") as file:
        file.seek(offset)
        while block := await asyncio.to_thread(file.read, BLOCK):
            yield block
            on_bytes(file.tell())
