import asyncio
import base64
import hashlib
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Any

import aiohttp
import structlog
from aiobotocore.config import AioConfig
from aiobotocore.session import AioSession
from botocore.exceptions import BotoCoreError, ClientError

from rushes.model.config import S3Access
from rushes.model.errors import Code, RushesError
from rushes.storage.store import BLOCK, IN_PARTS_FROM, Entry, Headers, Missing, Store

log = structlog.get_logger()
_PART = IN_PARTS_FROM
_PARTS_PER_STEP = 1000  # an upload has 10,000 parts at most, so they grow as it goes
_R2_PART = 32 * 2**20  # R2 wants all parts but the last of one size, so there they cannot grow
_KEYS_PER_DELETE = 1000


def s3_client(access: S3Access | None = None) -> Any:
    """What `access` leaves open comes from the usual AWS_* variables and files."""
    access = access or S3Access()
    config = AioConfig(
        s3={"addressing_style": {"aws": "virtual", "minio": "path", "r2": "path", None: "auto"}[access.provider]},
        signature_version="s3v4",
        max_pool_connections=128,
        connect_timeout=10,
        read_timeout=60,
        retries={"mode": "standard", "max_attempts": 3},
        # The default adds trailing checksums, which several S3 servers store as content or refuse.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    region = access.region or ("auto" if access.provider == "r2" else None)
    session = AioSession(profile=access.aws_profile)
    return session.create_client("s3", region_name=region, endpoint_url=access.endpoint, config=config)


def status_of(error: ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


class S3Store(Store):
    def __init__(self, url: str, access: S3Access | None = None) -> None:
        self._access = access or S3Access()
        self._bucket, _, prefix = url.removeprefix("s3://").strip("/").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self._exits = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._clients: dict[str | None, Any] = {}

    async def close(self) -> None:
        await self._exits.aclose()

    def _full(self, key: str) -> str:
        return self._prefix + self.check(key)

    async def _client(self, endpoint: str | None) -> Any:
        async with self._opening:
            if endpoint not in self._clients:
                client = s3_client(self._access.replace(endpoint=endpoint))
                self._clients[endpoint] = await self._exits.enter_async_context(client)
        return self._clients[endpoint]

    async def presign(self, operation: str, key: str, seconds: int, **parameters: Any) -> str:
        with errors(key):
            client = await self._client(self._access.upload_endpoint or self._access.endpoint)
            parameters |= {"Bucket": self._bucket, "Key": self._full(key)}
            return str(await client.generate_presigned_url(operation, parameters, seconds))

    async def call(self, operation: str, key: str | None = None, **parameters: Any) -> Any:
        client = await self._client(self._access.endpoint)
        if key is not None:
            parameters["Key"] = self._full(key)
        if "Body" in parameters:
            # Without it, SeaweedFS stores an empty object when the connection breaks before the body's first byte.
            digest = await asyncio.to_thread(hashlib.md5, parameters["Body"], usedforsecurity=False)
            parameters["ContentMD5"] = base64.b64encode(digest.digest()).decode()
        return await getattr(client, operation)(Bucket=self._bucket, **parameters)

    async def put(self, key: str, data: bytes | AsyncIterable[bytes], headers: Headers | None = None) -> None:
        extra = {"ContentType": headers.content_type, "CacheControl": headers.cache_control} if headers else {}
        with errors(key):
            if not isinstance(data, bytes):
                parts = _parts(data, even=self._access.provider == "r2")
                data = await anext(parts)
                if len(data) >= _PART:
                    return await self._put_in_parts(key, data, parts, extra)
            await self.call("put_object", key, Body=data, **extra)
        return None

    async def _put_in_parts(self, key: str, body: bytes, rest: AsyncIterator[bytes], extra: dict[str, str]) -> None:
        upload = (await self.call("create_multipart_upload", key, **extra))["UploadId"]
        try:
            parts: list[dict[str, Any]] = []
            while body:
                number = len(parts) + 1
                reply = await self.call("upload_part", key, UploadId=upload, PartNumber=number, Body=body)
                parts.append({"PartNumber": number, "ETag": reply["ETag"]})
                body = await anext(rest, b"")
            await self.call("complete_multipart_upload", key, UploadId=upload, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(Exception):
                await self.call("abort_multipart_upload", key, UploadId=upload)
            raise

    async def abort_uploads(self, folder: str, only: str | None = None) -> None:
        query = {"Prefix": f"{self._full(folder)}/"}
        with errors(folder):
            while True:
                try:
                    page = await self.call("list_multipart_uploads", **query)
                except ClientError as error:
                    if status_of(error) != 403:
                        raise
                    log.warning("unfinished uploads stay: the store does not allow listing them", folder=folder)
                    return
                for upload in page.get("Uploads", ()):
                    key = upload["Key"].removeprefix(self._prefix)
                    if only in (None, key):
                        await self.multipart("abort_multipart_upload", key, upload["UploadId"])
                if not page.get("IsTruncated"):
                    return
                query |= {"KeyMarker": page.get("NextKeyMarker", ""), "UploadIdMarker": page["NextUploadIdMarker"]}

    async def multipart(self, operation: str, key: str, upload: str, **parameters: Any) -> Any:
        """None if the upload was completed or aborted meanwhile."""
        with errors(key):
            try:
                return await self.call(operation, key, UploadId=upload, **parameters)
            except ClientError as error:
                if status_of(error) != 404:
                    raise
                return None

    async def create(self, key: str, data: bytes) -> bool:
        with errors(key):
            try:
                await self.call("put_object", key, Body=data, IfNoneMatch="*")
            except ClientError as error:
                # 409 says that another write is under way, which may yet fail: that is an error to retry.
                if status_of(error) != 412:
                    raise
                return False
            return True

    async def read(self, key: str, start: int = 0, end: int | None = None) -> AsyncGenerator[bytes]:
        if end is not None and start >= end:
            return
        wanted = {"Range": f"bytes={start}-{'' if end is None else end - 1}"} if start or end else {}
        with errors(key):
            reply = await self.call("get_object", key, **wanted)
            async with reply["Body"]:
                if end is not None and reply["ContentLength"] != end - start:
                    raise RushesError(Code.DAMAGED_OBJECT, f"{key} is shorter than it was.")
                async for block in reply["Body"].iter_chunks(BLOCK):
                    yield block

    async def size(self, key: str) -> int:
        with errors(key):
            return int((await self.call("head_object", key))["ContentLength"])

    async def list(self, folder: str) -> list[Entry]:
        return sorted([Entry(key, item["Size"]) async for key, item in self.objects(folder)])

    async def objects(self, folder: str) -> AsyncIterator[tuple[str, Any]]:
        """Each key below the folder, with what the listing says of it."""
        query = {"Prefix": f"{self._full(folder)}/" if folder else self._prefix}
        with errors(folder):
            while True:
                page = await self.call("list_objects_v2", **query)
                for item in page.get("Contents", ()):
                    yield item["Key"].removeprefix(self._prefix), item
                if not page.get("IsTruncated"):
                    return
                query["ContinuationToken"] = page["NextContinuationToken"]

    async def delete(self, keys: Iterable[str]) -> None:
        objects = [{"Key": self._full(key)} for key in keys]
        with errors("a delete"):
            for start in range(0, len(objects), _KEYS_PER_DELETE):
                batch = {"Objects": objects[start : start + _KEYS_PER_DELETE], "Quiet": True}
                # The reply is 200 even when single keys failed.
                for failure in (await self.call("delete_objects", Delete=batch)).get("Errors", ()):
                    message = f"The store kept {failure['Key']}: {failure['Code']}."
                    raise RushesError(Code.STORAGE_ERROR, message)


async def _parts(blocks: AsyncIterable[bytes], even: bool) -> AsyncIterator[bytes]:
    buffer, count = bytearray(), 0
    async for block in blocks:
        buffer += block
        while len(buffer) >= (size := _R2_PART if even else _PART * (1 + count // _PARTS_PER_STEP)):
            yield bytes(memoryview(buffer)[:size])
            buffer, count = buffer[size:], count + 1
    yield bytes(buffer)


@contextmanager
def errors(key: str) -> Iterator[None]:
    try:
        yield
    except (ClientError, BotoCoreError, aiohttp.ClientError, TimeoutError) as error:
        # HEAD has no body to name the cause, so its code is the bare status.
        if isinstance(error, ClientError) and error.response["Error"].get("Code") in ("NoSuchKey", "404"):
            raise Missing(key) from None
        raise RushesError(Code.STORAGE_ERROR, f"The store failed at {key}: {error}") from error
