"""An upload that goes straight to S3.

A presigned URL stays valid after use, so what it writes is never the source. It lands at a key of its own, and
the ingest copies it into the source as it hashes it.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from rushes.model.base import Model
from rushes.model.errors import Code, RushesError
from rushes.model.replies import DirectUpload, Part
from rushes.storage import layout
from rushes.storage.s3 import S3Store, errors
from rushes.storage.store import Missing

PART = 16 * 2**20
_MOST_PARTS = 10_000
_MULTIPART_FROM = 64 * 2**20
_LARGEST_PUT = 5 * 10**9
_URLS_AT_ONCE = 100
_URL_SECONDS = 3600


class Multipart(Model):
    """Its id is kept, because MinIO cannot list unfinished uploads by prefix, nor expire them by lifecycle rule."""

    upload_id: str


class Direct:
    def __init__(self, store: S3Store, asset_id: str, generation: int) -> None:
        self._store = store
        self._key = layout.incoming(asset_id, generation)
        self._note = f"{self._key}.multipart"

    async def offer(self, size: int, multipart: bool | None) -> DirectUpload:
        """URLs for what the store lacks. Each is signed for its length."""
        if multipart is False and size > _LARGEST_PUT:
            raise RushesError(Code.INVALID_REQUEST, "One PUT takes 5 GB at most. Use multipart.")
        expires_at = datetime.now(UTC) + timedelta(seconds=_URL_SECONDS)
        if await self._landed(size):
            return DirectUpload(parts=(), missing=0, expires_at=expires_at)
        begun = await self._store.find(self._note, Multipart)
        if not size or not (begun or multipart or (multipart is None and size > _MULTIPART_FROM)):
            url = await self._store.presign("put_object", self._key, _URL_SECONDS, ContentLength=size)
            return DirectUpload(parts=(Part(number=1, offset=0, size=size, url=url),), missing=1, expires_at=expires_at)
        upload = (begun or await self._begin()).upload_id
        missing, parts = _missing(size, await self._stored_parts(upload)), []
        for number, offset, length in missing[:_URLS_AT_ONCE]:
            signed = {"UploadId": upload, "PartNumber": number, "ContentLength": length}
            url = await self._store.presign("upload_part", self._key, _URL_SECONDS, **signed)
            parts.append(Part(number=number, offset=offset, size=length, url=url))
        return DirectUpload(parts=tuple(parts), missing=len(missing), expires_at=expires_at)

    async def complete(self, size: int) -> bool:
        """Join the parts if all are there. The store is asked for their ETags, so uploaders need not keep them."""
        if not await self._landed(size) and (begun := await self._store.find(self._note, Multipart)):
            stored = await self._stored_parts(begun.upload_id)
            if _missing(size, stored):
                return False
            parts = [{"PartNumber": number, "ETag": stored[number]["ETag"]} for number in sorted(stored)]
            await self._multipart("complete_multipart_upload", begun.upload_id, MultipartUpload={"Parts": parts})
        return await self._landed(size)

    async def discard(self) -> None:
        if begun := await self._store.find(self._note, Multipart):
            await self._multipart("abort_multipart_upload", begun.upload_id)
            # A gateway can have died after it began an earlier one, and before it noted that.
            await self._store.abort_uploads(self._key.rpartition("/")[0], only=self._key)
        await self._store.delete([self._key, self._note])

    async def _landed(self, size: int) -> bool:
        with suppress(Missing):
            return await self._store.size(self._key) == size
        return False

    async def _begin(self) -> Multipart:
        with errors(self._key):
            ours = Multipart(upload_id=(await self._store.call("create_multipart_upload", self._key))["UploadId"])
        await self._store.create(self._note, ours.to_json())
        if (first := await self._store.load(self._note, Multipart)) != ours:
            await self._multipart("abort_multipart_upload", ours.upload_id)
        return first

    async def _stored_parts(self, upload: str) -> dict[int, Any]:
        parts: dict[int, Any] = {}
        while page := await self._multipart("list_parts", upload, PartNumberMarker=max(parts, default=0)):
            parts |= {part["PartNumber"]: part for part in page.get("Parts", ())}
            if not page.get("IsTruncated"):
                break
        return parts

    async def _multipart(self, operation: str, upload: str, **parameters: Any) -> Any:
        return await self._store.multipart(operation, self._key, upload, **parameters)


def _missing(size: int, stored: dict[int, Any]) -> list[tuple[int, int, int]]:
    """Numbers, offsets and lengths. All parts but the last are of one size, as R2 demands."""
    each = max(PART, -(-size // _MOST_PARTS))
    wanted = [(n, offset, min(each, size - offset)) for n, offset in enumerate(range(0, size, each), 1)]
    return [(n, offset, length) for n, offset, length in wanted if n not in stored or stored[n]["Size"] != length]
