import asyncio
import io
import secrets
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from rushes.client.flows import Flows
from rushes.client.functions import Functions
from rushes.client.moderating import Moderating
from rushes.client.mp4 import trailing_index
from rushes.model import limits, requests
from rushes.model.asset import Asset, Event, Page, Problem
from rushes.model.base import parse
from rushes.model.caller import Key, Role
from rushes.model.errors import Code, RushesError
from rushes.model.fleet import Fleet
from rushes.model.profile import Profile
from rushes.model.replies import (
    Batch,
    Deliveries,
    Delivery,
    DirectUpload,
    Offset,
    Outcome,
    Outcomes,
    Ticket,
    Usage,
    Webhook,
)
from rushes.model.state import AT_REST, State
from rushes.storage.blocks import read_blocks

_STREAM_TRIES = 8  # in a row without a byte getting through
_PASSING = (Code.WRONG_OFFSET, Code.RATE_LIMITED)


class AsyncClient(Flows, Functions, Moderating):
    """Use it with `async with`. Without arguments it finds RUSHES_URL and RUSHES_TOKEN, or the local stack."""

    async def create(self, request: requests.NewAsset, idempotency_key: str | None = None) -> Asset:
        headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
        return await self._asset("POST", body=request, headers=headers, repeatable=True)

    async def submit(self, /, path: Path | str, idempotency_key: str | None = None, **fields: Any) -> Asset:
        """Create an asset from a file, and upload it. `fields` are those of NewAsset."""
        path = Path(path)
        request = parse(requests.NewAsset, {"size": path.stat().st_size, "title": path.name, **fields}, "submit")
        asset = await self.create(request, idempotency_key)
        await self.upload(asset.id, path)
        return await self.get(asset.id)

    async def record(self, /, url: str, seconds: float | None = None, wait_seconds: float = 60, **fields: Any) -> Asset:
        """Create an asset from a live stream. `fields` are those of NewAsset."""
        terms = {"seconds": seconds, "wait_seconds": wait_seconds}
        return await self.create(parse(requests.NewAsset, {"url": url, "record": terms, **fields}, "record"))

    async def upload(self, asset_id: str, path: Path, on_bytes: Callable[[int], None] = lambda _: None) -> None:
        """Send the file, or what is missing of it. A broken connection resumes."""
        tries, reached = 0, 0
        while True:
            try:
                async with self._request("HEAD", "assets", asset_id, "source") as reply:
                    offset, size = (int(reply.headers[f"Upload-{name}"]) for name in ("Offset", "Length"))
                if size != path.stat().st_size:
                    raise RushesError(Code.INVALID_REQUEST, f"{path.name} does not have the upload's size.")
                tries, reached = 0 if offset > reached else tries, offset
                if not offset and (tail := await asyncio.to_thread(trailing_index, path)):
                    async with self._request("PUT", "assets", asset_id, "source", "tail", data=io.BytesIO(tail)):
                        pass
                if offset < size:
                    headers = {"Upload-Offset": str(offset), "Content-Length": str(size - offset)}
                    data = read_blocks(path, offset, on_bytes)
                    async with self._request("PATCH", "assets", asset_id, "source", headers=headers, data=data):
                        pass
                return
            except RushesError as error:
                await _wait_out(error, tries := tries + 1)

    async def ticket(self, asset_id: str, seconds: int = 3600) -> Ticket:
        return await self._one(Ticket, "POST", "assets", asset_id, "tickets", json={"seconds": seconds})

    async def direct_upload(self, asset_id: str, multipart: bool | None = None) -> DirectUpload:
        path = ("assets", asset_id, "source", "direct")
        return await self._one(DirectUpload, "POST", *path, json={"multipart": multipart})

    async def complete_upload(self, asset_id: str) -> Offset:
        return await self._one(Offset, "POST", "assets", asset_id, "source", "complete", repeatable=True)

    async def get(self, asset_id: str) -> Asset:
        return await self._asset("GET", asset_id)

    async def assets(self, /, state: State | None = None, **filters: Any) -> AsyncGenerator[Asset]:
        """The newest first. `filters` are the fields of Selection."""
        query = parse(requests.Query, {"state": state, **filters}, "filters").model_dump(mode="json", exclude_none=True)
        while True:
            page = await self._one(Page, "GET", "assets", params=query)
            for asset in page.assets:
                yield asset
            if not page.cursor:
                return
            query["cursor"] = page.cursor

    async def follow(self, asset_id: str) -> AsyncGenerator[Asset]:
        """The asset now and whenever it has changed, until it is at rest. A broken connection resumes."""
        tries, asset = 0, None
        while True:
            try:
                async with aclosing(self._progress(asset_id)) as changes:
                    async for asset in changes:
                        tries = 0
                        yield asset
                if asset and asset.state in AT_REST:
                    return
                raise RushesError(Code.UNAVAILABLE, "The gateway ended the stream of progress.")
            except RushesError as error:
                if not asset and error.code == Code.UNAVAILABLE:  # the address may be wrong
                    raise
                await _wait_out(error, tries := tries + 1)

    async def _progress(self, asset_id: str) -> AsyncGenerator[Asset]:
        async with self._request("GET", "assets", asset_id, "progress") as reply:
            event = b""
            async for line in reply.content:
                field, _, value = line.rstrip().partition(b": ")
                if field == b"event":
                    event = value
                elif field == b"data" and event == b"asset":
                    yield Asset.model_validate_json(value)
                elif field == b"data":
                    problem = Problem.model_validate_json(value)
                    raise RushesError(problem.code, problem.message)

    async def wait(self, asset_id: str, state: State | str) -> Asset:
        """Until it is in a state that lasts, such as in_review or published. Raises if it stops in another."""
        async with aclosing(self.follow(asset_id)) as changes:
            async for asset in changes:
                if asset.state == state:
                    return asset
                if asset.error:
                    raise RushesError(asset.error.code, asset.error.message, asset.error.log)
        raise RushesError(Code.WRONG_STATE, f"The asset is {asset.state}, not {state}.")

    async def events(self, asset_id: str) -> list[Event]:
        return await self._many(Event, "assets", asset_id, "events")

    async def approve(self, asset_id: str, revision: str) -> Asset:
        return await self._asset("POST", asset_id, "approve", json={"revision": revision})

    async def reject(self, asset_id: str, revision: str, reason: str, reason_code: str = "") -> Asset:
        verdict = {"revision": revision, "reason": reason, "reason_code": reason_code}
        return await self._asset("POST", asset_id, "reject", json=verdict)

    async def cancel(self, asset_id: str) -> Asset:
        return await self._asset("POST", asset_id, "cancel")

    async def stop(self, asset_id: str) -> Asset:
        """End a recording, which keeps what it has."""
        return await self._asset("POST", asset_id, "stop", repeatable=True)

    async def retry(self, asset_id: str, source: requests.SourceRequest | None = None) -> Asset:
        return await self._asset("POST", asset_id, "retry", body=source)

    async def withdraw(self, asset_id: str) -> Asset:
        return await self._asset("POST", asset_id, "withdraw", repeatable=True)

    async def delete(self, asset_id: str) -> None:
        await self._json("DELETE", "assets", asset_id, repeatable=True)

    async def update(self, asset_id: str, changes: requests.Changes) -> Asset:
        return await self._asset("PATCH", asset_id, body=changes)

    async def reencode(self, asset_id: str, profile: str | Profile) -> Asset:
        return await self._asset("POST", asset_id, "reencode", body=requests.Reencode(profile=profile))

    async def replace_caption(self, asset_id: str, subtitles: requests.Subtitles) -> Asset:
        return await self._asset("PUT", asset_id, "caption", body=subtitles)

    async def replace_poster(self, asset_id: str, picture: bytes) -> Asset:
        return await self._asset("PUT", asset_id, "poster", data=picture)

    async def batch(self, name: str) -> Batch:
        return await self._one(Batch, "GET", "batches", name)

    async def approve_batch(self, name: str, seen: Sequence[tuple[str, str]]) -> list[Outcome]:
        """`seen` holds pairs of an asset's id and its revision."""
        outcomes, items = [], [{"asset_id": asset_id, "revision": revision} for asset_id, revision in seen]
        for start in range(0, len(items), limits.BULK_ITEMS):
            page = {"items": items[start : start + limits.BULK_ITEMS]}
            outcomes += (await self._one(Outcomes, "POST", "batches", name, "approve", json=page)).outcomes
        return outcomes

    async def retry_matching(self, selection: requests.Selection) -> list[Outcome]:
        outcomes = []
        while True:
            page = await self._one(Outcomes, "POST", "retries", body=selection)
            outcomes += page.outcomes
            if not page.cursor:
                return outcomes
            selection = selection.replace(cursor=page.cursor)

    async def usage(self) -> Usage:
        return await self._one(Usage, "GET", "usage")

    async def fleet(self) -> Fleet:
        return await self._one(Fleet, "GET", "fleet")

    async def create_key(self, name: str, roles: Iterable[Role | str]) -> Key:
        return await self._one(Key, "POST", "keys", json={"name": name, "roles": list(roles)})

    async def keys(self) -> list[Key]:
        return await self._many(Key, "keys")

    async def revoke_key(self, key_id: str) -> Key:
        return await self._one(Key, "DELETE", "keys", key_id)

    async def create_webhook(self, url: str) -> Webhook:
        return await self._one(Webhook, "POST", "webhooks", json={"url": url})

    async def webhooks(self) -> list[Webhook]:
        return await self._many(Webhook, "webhooks")

    async def delete_webhook(self, webhook_id: str) -> None:
        await self._json("DELETE", "webhooks", webhook_id)

    async def deliveries(self, webhook_id: str, status: str | None = None, cursor: str | None = None) -> Deliveries:
        query = {name: value for name, value in (("status", status), ("cursor", cursor)) if value}
        return await self._one(Deliveries, "GET", "webhooks", webhook_id, "deliveries", params=query)

    async def resend(self, webhook_id: str, delivery_id: str) -> Delivery:
        return await self._one(Delivery, "POST", "webhooks", webhook_id, "deliveries", delivery_id, "resend")


async def _wait_out(error: RushesError, tries: int) -> None:
    """Raises it if it will not pass."""
    if tries == _STREAM_TRIES or (error.code.http < 500 and error.code not in _PASSING):
        raise error
    await asyncio.sleep(0.2 * 2**tries)
