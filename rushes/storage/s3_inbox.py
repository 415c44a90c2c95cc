from collections.abc import AsyncIterator
from contextlib import suppress

from botocore.exceptions import ClientError

from rushes.model.config import Watch
from rushes.model.errors import Code, RushesError
from rushes.storage.inbox import Dropped, Inbox
from rushes.storage.s3 import S3Store, errors, status_of
from rushes.storage.store import BLOCK, Missing


class _Watched(S3Store):
    def check(self, key: str) -> str:
        """Its keys come from its own listing, and other people's tools write `a//b` and `a\\b`."""
        super().check("/".join(filter(None, key.replace("\\", "_").split("/"))))
        return key


class S3Inbox(Inbox):
    def __init__(self, watch: Watch) -> None:
        self._store, self._taken = _Watched(watch.location, watch), watch.move_to

    async def files(self) -> list[Dropped]:
        return [
            Dropped(key, item["Size"], item["ETag"], item["LastModified"].timestamp())
            async for key, item in self._store.objects("")
            if key and not key.endswith("/") and key.partition("/")[0] != self._taken
        ]

    async def read(self, file: Dropped, offset: int = 0) -> AsyncIterator[bytes]:
        wanted = {"Range": f"bytes={offset}-"} if offset else {}
        with errors(file.name):
            try:
                reply = await self._store.call("get_object", file.name, IfMatch=file.stamp, **wanted)
            except ClientError as error:
                if status_of(error) in (404, 412, 416):
                    raise RushesError(Code.SOURCE_CHANGED) from None
                raise
            async with reply["Body"]:
                async for block in reply["Body"].iter_chunks(BLOCK):
                    yield block

    async def move(self, file: Dropped, to: str) -> None:
        # Streamed, because a copy within the store takes 5 GB at most.
        await self._store.put(to, self.read(file))
        with suppress(Missing), errors(file.name):
            if (await self._store.call("head_object", file.name))["ETag"] == file.stamp:
                await self._store.delete([file.name])

    async def close(self) -> None:
        await self._store.close()
