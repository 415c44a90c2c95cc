"""What the providers' purges share."""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

lazy import aiohttp

from rushes.model.config import Cdn
from rushes.model.errors import Code, RushesError

_PATIENCE_SECONDS = 300  # for a rate limit to pass; after that the step fails, and is tried again


@dataclass(frozen=True)
class Stale:
    """What a cache must forget, by keys of the origin."""

    files: Sequence[str] = ()
    folders: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each with the keys in it
    takedown: bool = False  # then what was cached under other query strings or headers matters too

    @property
    def keys(self) -> list[str]:
        return [*self.files, *(key for keys in self.folders.values() for key in keys)]


class Throttled(Exception):
    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds


def failed(cdn: Cdn, cause: object) -> RushesError:
    return RushesError(Code.PURGE_FAILED, f"The {cdn.provider} purge failed: {str(cause)[:300]}")


def token(cdn: Cdn) -> str:
    if not (found := os.environ.get(cdn.token_env or "", "").strip()):
        raise failed(cdn, f"this worker has no {cdn.token_env}.")
    return found


def groups[T](items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


async def patiently[T](cdn: Cdn, call: Callable[[], Awaitable[T]]) -> T:
    """Limits hold for a whole account, which other workers share, so the provider's answer sets the pace."""
    deadline, backoff = time.monotonic() + _PATIENCE_SECONDS, 0.5
    while True:
        try:
            return await call()
        except Throttled as told:
            backoff = min(backoff * 2, 30)
            pause = max(told.seconds or backoff, 0.1) * random.uniform(1, 1.2)
        if time.monotonic() + pause > deadline:
            raise failed(cdn, "its rate limit is used up.")
        await asyncio.sleep(pause)


async def request(cdn: Cdn, session: Any, method: str, url: str, fine: Sequence[int] = (200,), **options: Any) -> str:
    """Returns the reply's text."""

    async def call() -> str:
        async with session.request(method, url, allow_redirects=False, **options) as reply:
            text = str(await reply.text(errors="replace"))
        if reply.status == 429:
            raise Throttled(_told_to_wait(reply.headers))
        if reply.status not in fine:
            raise failed(cdn, f"{reply.status} {' '.join(text.split())}")
        return text

    try:
        return await patiently(cdn, call)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise failed(cdn, str(error) or "no answer.") from None


def _told_to_wait(headers: Mapping[str, str]) -> float | None:
    if (seconds := headers.get("Retry-After", "")).isdecimal():
        return int(seconds)
    return int(reset) - time.time() if (reset := headers.get("Fastly-RateLimit-Reset", "")).isdecimal() else None
