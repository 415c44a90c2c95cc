"""An origin as viewers meet it: through its public URL and its caches, or, where it has neither, in the store."""

import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from importlib import import_module
from itertools import groupby
from typing import Any

lazy import aiohttp

from rushes.cdn.purge import Stale
from rushes.model.errors import Code, RushesError
from rushes.storage.store import BLOCK, Missing
from rushes.storage.stores import Origin
from rushes.tasks import bounded, together

_WIDTH = 8
_ABSENT = (403, 404, 410)  # S3 answers 403 for a missing key to those who may not list


class Front:
    def __init__(self, origin: Origin, session: Any) -> None:
        self._origin, self._session = origin, session
        self._caches = [(cdn, (cdn.url or origin.url or "").rstrip("/")) for cdn in origin.cdns]

    async def purge(self, stale: Stale) -> None:
        """In the order of the config, so that a shield is cleared before the caches that fill from it."""
        for cdn, url in self._caches:
            await import_module(f"rushes.cdn.{cdn.provider}").purge(cdn, self._session, url, stale)

    def _urls(self) -> dict[str, int]:
        """Each with the number of segments to prefetch through it. An empty one is the store."""
        urls = {(self._origin.url or "").rstrip("/"): 0}
        return urls | {url: cdn.prefetch_segments for cdn, url in self._caches}

    async def read_back(self, keys: Collection[str], expected: Callable[[str], AsyncIterable[bytes]]) -> None:
        """Compare the manifests and a sample of the rest with what they should be. This also warms the caches."""

        async def compare(url: str, key: str) -> None:
            wanted, served = await together(_hash(expected(key)), _hash(self._read(url, key)))
            if served != wanted:
                raise RushesError(Code.NOT_SERVED, f"{url or self._origin.name}/{key} is not what was published.")

        wanted = [(url, key) for url, opening in self._urls().items() for key in sample(keys, opening)]
        await bounded(wanted, _WIDTH, lambda pair: compare(*pair))

    async def confirm_gone(self, keys: Iterable[str]) -> None:
        """A cache can take a purge and go on serving, for instance when it tags or hashes URLs in its own way."""

        async def confirm(url: str) -> None:
            async with self._get(url) as reply:
                if reply.status not in _ABSENT:
                    raise RushesError(Code.PURGE_FAILED, f"{url} answers {reply.status} after its purge.")

        await bounded({f"{url}/{key}" for key in keys for _, url in self._caches}, _WIDTH, confirm)

    async def _read(self, url: str, key: str) -> AsyncIterator[bytes]:
        if not url:
            try:
                async for block in self._origin.store.read(key):
                    yield block
            except Missing:
                raise RushesError(Code.NOT_SERVED, f"The origin {self._origin.name} has no {key}.") from None
            return
        async with self._get(f"{url}/{key}") as reply:
            if reply.status != 200:
                raise RushesError(Code.NOT_SERVED, f"{url}/{key} answers {reply.status}.")
            async for block in reply.content.iter_chunked(BLOCK):
                yield block

    @asynccontextmanager
    async def _get(self, url: str) -> AsyncIterator[Any]:
        try:
            async with self._session.get(url) as reply:
                yield reply
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RushesError(Code.NOT_SERVED, f"{url} cannot be read: {str(error) or 'no answer'}") from None


@asynccontextmanager
async def front_of(origin: Origin) -> AsyncIterator[Front]:
    if not origin.url and not origin.cdns:
        yield Front(origin, None)
        return
    # Only the operator names these URLs, so they need no guard.
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=10, sock_read=60)) as session:
        yield Front(origin, session)


def sample(keys: Collection[str], opening: int) -> list[str]:
    """Every manifest, init segment and music preview, and of each rendition the opening and the last segment."""
    chosen = [key for key in keys if key.endswith((".m3u8", ".mpd", "/init.mp4", "/preview.mp3"))]

    def rendition(key: str) -> tuple[str, str]:
        return key.rpartition("/")[0], key.rpartition(".")[2]

    segments = sorted((key for key in keys if key.endswith((".m4s", ".ts"))), key=lambda k: (rendition(k), len(k), k))
    for _, group in groupby(segments, rendition):
        *earlier, last = group
        chosen += [*earlier[: max(opening, 1)], last]
    return chosen


async def _hash(blocks: AsyncIterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    async for block in blocks:
        digest.update(block)
    return digest.digest()
