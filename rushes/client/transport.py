"""Finding the gateway, and one request to it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from rushes.model.base import Model
from rushes.model.errors import Code, RateLimited, RushesError
from rushes.model.names import ON_BEHALF_OF
from rushes.settings import Settings, load_settings

_TRIES = 5


class Transport:
    def __init__(self, url: str | None = None, token: str | None = None, on_behalf_of: str | None = None) -> None:
        self._url, token = _locate(load_settings(), url, token)
        self._headers = {"Authorization": f"Bearer {token.strip()}"}
        if on_behalf_of:
            self._headers[ON_BEHALF_OF] = quote(on_behalf_of)

    async def __aenter__(self) -> Self:
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=120)
        self._session = aiohttp.ClientSession(headers=self._headers, timeout=timeout, read_bufsize=2**20)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def _one[M: Model](
        self, kind: type[M], method: str, *path: str, body: Model | None = None, **options: Any
    ) -> M:
        if body:
            options["json"] = body.model_dump(mode="json")
        return kind.model_validate(await self._json(method, *path, **options))

    async def _many[M: Model](self, kind: type[M], *path: str) -> list[M]:
        return [kind.model_validate(each) for each in await self._json("GET", *path)]

    async def _json(self, method: str, *path: str, repeatable: bool = False, **options: Any) -> Any:
        """Waits out a rate limit. After an outage it tries again only what is safe to send twice."""
        for attempt in range(1, _TRIES + 1):
            try:
                async with self._request(method, *path, **options) as reply:
                    return await reply.json() if reply.status != 204 else None
            except RushesError as error:
                limited = isinstance(error, RateLimited)
                if attempt == _TRIES or not (limited or (repeatable and error.code == Code.UNAVAILABLE)):
                    raise
                await asyncio.sleep(error.retry_after if isinstance(error, RateLimited) else 0.1 * 2**attempt)
        return None

    @asynccontextmanager
    async def _request(self, method: str, *path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        url = "/".join([self._url, "v1", *(quote(part, safe="") for part in path)])
        try:
            async with self._session.request(method, url, **options) as reply:
                if not reply.ok:
                    ours = reply.content_type == "application/problem+json" and method != "HEAD"
                    refusal = _error(reply.status, await reply.json(content_type=None) if ours else {})
                    if reply.status == 429:
                        wait = reply.headers.get("Retry-After", "")
                        refusal = RateLimited(int(wait) if wait.isdecimal() else 1, refusal.code)
                    raise refusal
                yield reply
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RushesError(Code.UNAVAILABLE, f"The gateway at {self._url} does not answer: {error}") from error


def _error(status: int, problem: Mapping[str, str]) -> RushesError:
    by_status = {
        401: Code.UNAUTHENTICATED,
        403: Code.FORBIDDEN,
        404: Code.NOT_FOUND,
        409: Code.WRONG_STATE,
        410: Code.UPLOAD_EXPIRED,
        429: Code.RATE_LIMITED,
    }
    fallback = by_status.get(status, Code.UNAVAILABLE if status >= 500 else Code.INVALID_REQUEST)
    code = Code(problem["code"]) if problem.get("code") in list(Code) else fallback
    return RushesError(code, problem.get("detail", f"{code.message} (HTTP {status})"))


def _locate(settings: Settings, url: str | None, token: str | None) -> tuple[str, str]:
    url, token, stack = url or settings.url, token or settings.token, settings.local_stack()
    # The local stack's token goes nowhere but to the local stack.
    if stack and (url or stack.url).rstrip("/") == stack.url:
        return stack.url, token or stack.token
    if not url:
        message = f"No stack runs in {settings.home}. Start `rushes up`, or set RUSHES_URL and RUSHES_TOKEN."
        raise RushesError(Code.UNAVAILABLE, message)
    if not token:
        raise RushesError(Code.UNAUTHENTICATED, "Set RUSHES_TOKEN. `rushes keys create` makes one.")
    return url.rstrip("/"), token
