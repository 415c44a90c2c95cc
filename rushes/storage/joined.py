from bisect import bisect_right
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from itertools import accumulate

from rushes.storage.store import Entry, Store


class Joined:
    """Several objects read as one file."""

    def __init__(self, store: Store, entries: Iterable[Entry]) -> None:
        self._store = store
        self._entries = list(entries)
        self._starts = [0, *accumulate(entry.size for entry in self._entries)]
        self.size = self._starts[-1]

    async def read(self, start: int, end: int) -> AsyncGenerator[bytes]:
        end = min(end, self.size)
        while start < end:
            index = bisect_right(self._starts, start) - 1
            base, stop = self._starts[index], min(end, self._starts[index + 1])
            async with aclosing(self._read_part(index, start - base, stop - base)) as part:
                async for block in part:
                    yield block
            start = stop

    def _read_part(self, index: int, start: int, end: int) -> AsyncGenerator[bytes]:
        return self._store.read(self._entries[index].key, start, end)
