"""The client's calls on functions and their findings."""

import math
from collections.abc import Mapping
from typing import Any

import aiohttp

from rushes.client.transport import Transport
from rushes.model.base import parse
from rushes.model.function import FINDINGS_IN_PAGE, CallRequest, Findings, Outcome, Signature


class Functions(Transport):
    async def functions(self) -> list[Signature]:
        return await self._many(Signature, "functions")

    async def call(
        self,
        function: str,
        input: Mapping[str, Any] | None = None,
        asset_id: str | None = None,
        timeout_seconds: float = 60,
    ) -> Outcome:
        """`function` is NAME or NAME@VERSION."""
        fields = {"input": input or {}, "asset_id": asset_id, "timeout_seconds": timeout_seconds}
        body, timeout = parse(CallRequest, fields, "call"), aiohttp.ClientTimeout(total=timeout_seconds + 60)
        return await self._one(Outcome, "POST", "functions", function, "calls", body=body, timeout=timeout)

    async def findings(self, asset_id: str, limit: int | None = None) -> Findings:
        """From all pages, or the first `limit`."""
        pages: list[Findings] = []
        left = math.inf if limit is None else limit
        while not pages or (pages[-1].cursor and left):
            params = {"limit": min(left, FINDINGS_IN_PAGE)} | ({"cursor": pages[-1].cursor} if pages else {})
            pages.append(await self._one(Findings, "GET", "assets", asset_id, "findings", params=params))
            left -= len(pages[-1].findings)
        return pages[0].replace(findings=[each for page in pages for each in page.findings], cursor=pages[-1].cursor)

    async def function_file(self, asset_id: str, name: str) -> bytes:
        async with self._request("GET", "assets", asset_id, "files", name) as reply:
            return await reply.read()
