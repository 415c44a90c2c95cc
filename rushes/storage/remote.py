"""Opening a caller's URL at an offset."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass

import aiohttp
from yarl import URL
lazy from botocore.exceptions import BotoCoreError, ClientError

from rushes.model.errors import Code, RushesError
from rushes.storage.guard import Guard
from rushes.storage.store import BLOCK
lazy from rushes.storage.s3 import s3_client, status_of


@dataclass(frozen=True)
class Download:
    offset: int  # where `blocks` starts: 0 if the server ignored the range
    size: int | None  # of the whole file
    validator: str | None  # changes when the file does
    blocks: AsyncIterator[bytes]


def download(url: str, offset: int, guard: Guard) -> AbstractAsyncContextManager[Download]:
    guard.check_url(url)
    return _from_s3(url, offset) if url.startswith("s3://") else _from_http(url, offset, guard)


@asynccontextmanager
async def _from_http(url: str, offset: int, guard: Guard) -> AsyncIterator[Download]:
    headers = {"Accept-Encoding": "identity", "User-Agent": "Rushes"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=15, sock_read=60)
    async with (
        guard.session(timeout=timeout, auto_decompress=False, requote_redirect_url=False) as session,
        http_get(session, url, headers) as reply,
    ):
        start, size = 0, reply.content_length
        if reply.status == 206:
            start, size = _content_range(reply.headers.get("Content-Range", ""))
        etag = reply.headers.get("ETag", "")
        # A weak ETag allows the bytes to differ.
        validator = etag if etag.startswith('"') else reply.headers.get("Last-Modified")
        yield Download(start, size, validator, reply.content.iter_chunked(BLOCK))


@asynccontextmanager
async def http_get(
    session: aiohttp.ClientSession, url: str, headers: dict[str, str]
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Its errors, and those of reading the reply, never quote the URL."""
    try:
        async with session.get(_as_signed(url), headers=headers) as reply:
            if reply.status not in (200, 206):
                raise _refusal(reply.status)
            yield reply
    except aiohttp.RedirectClientError, aiohttp.TooManyRedirects, aiohttp.InvalidURL:
        raise RushesError(Code.SOURCE_REFUSED, "The URL or its redirects lead to no file.") from None
    except (aiohttp.ClientError, TimeoutError) as error:
        raise unreachable(error) from None


def _as_signed(url: str) -> URL:
    """Leave a properly escaped URL as it is: escaping it anew can break its signature."""
    return URL(url, encoded=url.isascii() and url.isprintable() and " " not in url)


@asynccontextmanager
async def _from_s3(url: str, offset: int) -> AsyncIterator[Download]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    try:
        async with s3_client() as client:
            wanted = {"Range": f"bytes={offset}-"} if offset else {}
            reply = await client.get_object(Bucket=bucket, Key=key, **wanted)
            async with reply["Body"]:
                start, size = _content_range(reply["ContentRange"]) if offset else (0, reply["ContentLength"])
                yield Download(start, size, reply["ETag"], reply["Body"].iter_chunks(BLOCK))
    except ClientError as error:
        raise _refusal(status_of(error)) from None
    except (BotoCoreError, aiohttp.ClientError, TimeoutError) as error:
        raise unreachable(error) from None


def _content_range(header: str) -> tuple[int, int]:
    try:
        span, size = header.removeprefix("bytes ").split("/")
        return int(span.split("-")[0]), int(size)
    except ValueError:
        raise RushesError(Code.SOURCE_REFUSED, "The source's server sent a malformed range.") from None


def _refusal(status: int) -> RushesError:
    if status in (404, 410):
        code = Code.SOURCE_NOT_FOUND
    elif status == 416:
        code = Code.SOURCE_CHANGED
    elif status in (408, 425, 429) or status >= 500:
        code = Code.SOURCE_UNREACHABLE
    else:
        code = Code.SOURCE_REFUSED
    return RushesError(code, f"{code.message} It answered {status}.")


def unreachable(error: Exception) -> RushesError:
    # Only the kind of error: its text can quote the URL, which may hold a secret and would enter the history.
    return RushesError(Code.SOURCE_UNREACHABLE, f"The source could not be fetched ({type(error).__name__}).")
