import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Any

import aiohttp
from aiobotocore.config import AioConfig
from aiobotocore.session import get_session
from botocore.exceptions import BotoCoreError, ClientError

from rushes.model.errors import Code, RushesError
from rushes.storage.store import BLOCK, Entry, Headers, Missing, Store

_PART = 8 * 2**20
_PARTS_PER_STEP = 1000  # an upload has 10,000 parts at most, so they grow as it goes
_KEYS_PER_DELETE = 1000


def s3_client() -> Any:
    """Endpoint, region and credentials come from the usual AWS_* variables and files."""
    config = AioConfig(
        signature_version="s3v4",
        max_pool_connections=128,
        connect_timeout=10,
        read_timeout=60,
        retries={"mode": "standard", "max_attempts": 3},
        # The default adds trailing checksums, which several S3 servers store as content or refuse.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return get_session().create_client("s3", config=config)


def status_of(error: ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


class S3Store(Store):
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").strip("/").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._exits = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._client: Any = None

    async def close(self) -> None:
        await self._exits.aclose()

    async def _call(self, operation: str, key: str | None = None, **parameters: Any) -> Any:
        async with self._opening:
            self._client = self._client or await self._exits.enter_async_context(s3_client())
        if key is not None:
            parameters["Key"] = self._prefix + key
        return await getattr(self._client, operation)(Bucket=self._bucket, **parameters)

    async def put(self, key: str, data: bytes | AsyncIterable[bytes], headers: Headers | None = None) -> None:
        extra = {"ContentType": headers.content_type, "CacheControl": headers.cache_control} if headers else {}
        with _errors(key):
            if not isinstance(data, bytes):
                parts = _parts(data)
                data = await anext(parts)
                if len(data) >= _PART:
                    return await self._put_in_parts(key, data, parts, extra)
            await self._call("put_object", key, Body=data, **extra)
        return None

    async def _put_in_parts(self, key: str, body: bytes, rest: AsyncIterator[bytes], extra: dict[str, str]) -> None:
        upload = (await self._call("create_multipart_upload", key, **extra))["UploadId"]
        try:
            parts: list[dict[str, Any]] = []
            while body:
                number = len(parts) + 1
                reply = await self._call("upload_part", key, UploadId=upload, PartNumber=number, Body=body)
                parts.append({"PartNumber": number, "ETag": reply["ETag"]})
                body = await anext(rest, b"")
            await self._call("complete_multipart_upload", key, UploadId=upload, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(Exception):
                await self._call("abort_multipart_upload", key, UploadId=upload)
            raise

    async def create(self, key: str, data: bytes) -> bool:
        with _errors(key):
            try:
                await self._call("put_object", key, Body=data, IfNoneMatch="*")
            except ClientError as error:
                # 409 says that another write is under way, which may yet fail: that is an error to retry.
                if status_of(error) != 412:
                    raise
                return False
            return True

    async def read(self, key: str, start: int = 0, end: int | None = None) -> AsyncGenerator[bytes, None]:
        if end is not None and start >= end:
            return
        wanted = {"Range": f"bytes={start}-{'' if end is None else end - 1}"} if start or end else {}
        with _errors(key):
            reply = await self._call("get_object", key, **wanted)
            async with reply["Body"]:
                if end is not None and reply["ContentLength"] != end - start:
                    raise RushesError(Code.DAMAGED_OBJECT, f"{key} is shorter than it was.")
                async for block in reply["Body"].iter_chunks(BLOCK):
                    yield block

    async def size(self, key: str) -> int:
        with _errors(key):
            return int((await self._call("head_object", key))["ContentLength"])

    async def list(self, folder: str) -> list[Entry]:
        entries = []
        query = {"Prefix": self._prefix + (f"{folder}/" if folder else "")}
        with _errors(folder):
            while True:
                page = await self._call("list_objects_v2", **query)
                entries += [
                    Entry(item["Key"].removeprefix(self._prefix), item["Size"]) for item in page.get("Contents", ())
                ]
                if not page.get("IsTruncated"):
                    return sorted(entries)
                query["ContinuationToken"] = page["NextContinuationToken"]

    async def delete(self, keys: Iterable[str]) -> None:
        objects = [{"Key": self._prefix + key} for key in keys]
        with _errors("a delete"):
            for start in range(0, len(objects), _KEYS_PER_DELETE):
                batch = {"Objects": objects[start : start + _KEYS_PER_DELETE], "Quiet": True}
                # The reply is 200 even when single keys failed.
                for failure in (await self._call("delete_objects", Delete=batch)).get("Errors", ()):
                    message = f"The store kept {failure['Key']}: {failure['Code']}."
                    raise RushesError(Code.STORAGE_ERROR, message)


async def _parts(blocks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    buffer, count = bytearray(), 0
    async for block in blocks:
        buffer += block
        if len(buffer) >= _PART * (1 + count // _PARTS_PER_STEP):
            yield bytes(buffer)
            buffer, count = bytearray(), count + 1
    yield bytes(buffer)


@contextmanager
def _errors(key: str) -> Iterator[None]:
    try:
        yield
    except (ClientError, BotoCoreError, aiohttp.ClientError, TimeoutError) as error:
        # HEAD has no body to name the cause, so its code is the bare status.
        if isinstance(error, ClientError) and error.response["Error"].get("Code") in ("NoSuchKey", "404"):
            raise Missing(key) from None
        raise RushesError(Code.STORAGE_ERROR, f"The store failed at {key}: {error}") from error
