import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from rushes.model.asset import Asset, Event, Page
from rushes.model.errors import Code, RushesError
from rushes.model.requests import NewAsset, SourceRequest, Verdict
from rushes.model.state import State
from rushes.settings import Settings, load_settings
from rushes.storage.blocks import read_blocks

_UPLOAD_TRIES = 8  # in a row without a byte getting through


class AsyncClient:
    """Use it with `async with`. Without arguments it finds RUSHES_URL and RUSHES_TOKEN, or the local stack."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._url, self._token = _locate(load_settings(), url, token)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {self._token}"},
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=120),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def create(self, request: NewAsset) -> Asset:
        return await self._asset("POST", json=request.model_dump(mode="json"))

    async def upload(self, asset_id: str, path: Path, on_bytes: Callable[[int], None] = lambda _: None) -> None:
        """Send the file, or what is missing of it. A broken connection resumes."""
        tries, reached = 0, 0
        while True:
            try:
                async with self._request("HEAD", asset_id, "source") as reply:
                    offset, size = (int(reply.headers[f"Upload-{name}"]) for name in ("Offset", "Length"))
                if size != path.stat().st_size:
                    raise RushesError(Code.INVALID_REQUEST, f"{path.name} does not have the upload's size.")
                tries, reached = 0 if offset > reached else tries, offset
                if offset < size:
                    headers = {"Upload-Offset": str(offset), "Content-Length": str(size - offset)}
                    data = read_blocks(path, offset, on_bytes)
                    async with self._request("PATCH", asset_id, "source", headers=headers, data=data):
                        pass
                return
            except RushesError as error:
                tries += 1
                if tries == _UPLOAD_TRIES or (error.code.http < 500 and error.code != Code.WRONG_OFFSET):
                    raise
                await asyncio.sleep(0.2 * 2**tries)

    async def get(self, asset_id: str) -> Asset:
        return await self._asset("GET", asset_id)

    async def assets(self, state: State | None = None) -> AsyncIterator[Asset]:
        """The newest first."""
        query = {"state": state.value} if state else {}
        while True:
            async with self._request("GET", params=query) as reply:
                page = Page.model_validate_json(await reply.read())
            for asset in page.assets:
                yield asset
            if not page.cursor:
                return
            query["cursor"] = page.cursor

    async def events(self, asset_id: str) -> list[Event]:
        async with self._request("GET", asset_id, "events") as reply:
            return [Event.model_validate(event) for event in await reply.json()]

    async def approve(self, asset_id: str, revision: str) -> Asset:
        return await self._asset("POST", asset_id, "approve", json=Verdict(revision=revision).model_dump())

    async def reject(self, asset_id: str, revision: str, reason: str) -> Asset:
        return await self._asset("POST", asset_id, "reject", json={"revision": revision, "reason": reason})

    async def cancel(self, asset_id: str) -> Asset:
        return await self._asset("POST", asset_id, "cancel")

    async def retry(self, asset_id: str, source: SourceRequest | None = None) -> Asset:
        return await self._asset("POST", asset_id, "retry", json=(source or SourceRequest()).model_dump())

    async def _asset(self, method: str, *path: str, **options: Any) -> Asset:
        async with self._request(method, *path, **options) as reply:
            return Asset.model_validate_json(await reply.read())

    @asynccontextmanager
    async def _request(self, method: str, *path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        url = "/".join([self._url, "v1/assets", *(quote(part, safe="") for part in path)])
        try:
            async with self._session.request(method, url, **options) as reply:
                if not reply.ok:
                    ours = reply.content_type == "application/problem+json" and method != "HEAD"
                    raise _error(reply.status, await reply.json(content_type=None) if ours else {})
                yield reply
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RushesError(Code.UNAVAILABLE, f"The gateway at {self._url} does not answer: {error}") from error


def _error(status: int, problem: Mapping[str, str]) -> RushesError:
    by_status = {401: Code.UNAUTHENTICATED, 403: Code.FORBIDDEN, 404: Code.NOT_FOUND, 409: Code.WRONG_STATE}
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
