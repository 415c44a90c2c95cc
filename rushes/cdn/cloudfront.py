"""CloudFront's invalidations: one wildcard a second, and each is waited for."""

import asyncio
import time
import uuid
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from aiobotocore.config import AioConfig
from aiobotocore.session import AioSession
from botocore.exceptions import BotoCoreError, ClientError

from rushes.cdn.purge import Stale, Throttled, failed, groups, patiently
from rushes.model.config import Cdn
from rushes.storage.s3 import status_of

_PATHS_A_SECOND = 150  # or one wildcard
_LONGEST_POLL_SECONDS = 5
_BUSY = ("Throttling", "TooManyInvalidationsInProgress")
_next_turn: dict[str | None, float] = {}  # by distribution, in this process


async def purge(cdn: Cdn, session: Any, url: str, stale: Stale) -> None:
    root = urlsplit(url).path
    batches = [*groups([f"{root}/{key}" for key in stale.files], _PATHS_A_SECOND)]
    batches += [[f"{root}/{folder}/*"] for folder in stale.folders]
    config = AioConfig(connect_timeout=10, read_timeout=30, retries={"total_max_attempts": 1})
    try:
        opening = AioSession(profile=cdn.aws_profile).create_client(
            "cloudfront", endpoint_url=cdn.endpoint, config=config
        )
        async with opening as client:
            for invalidation in [await _invalidate(cdn, client, list(paths)) for paths in batches]:
                await _completion(cdn, client, invalidation)
    except (ClientError, BotoCoreError, aiohttp.ClientError, TimeoutError) as error:
        raise failed(cdn, error) from None


async def _invalidate(cdn: Cdn, client: Any, paths: list[str]) -> Any:
    turn = max(time.monotonic(), _next_turn.get(cdn.id, 0))
    _next_turn[cdn.id] = turn + (1 if paths[0].endswith("*") else len(paths) / _PATHS_A_SECOND)
    await asyncio.sleep(turn - time.monotonic())
    # A reference that was used before would get the old invalidation back, and purge nothing.
    batch = {"CallerReference": uuid.uuid4().hex, "Paths": {"Quantity": len(paths), "Items": paths}}
    return await patiently(cdn, partial(_call, client.create_invalidation, cdn, InvalidationBatch=batch))


async def _completion(cdn: Cdn, client: Any, invalidation: Any) -> None:
    pause = 0.125
    while invalidation["Status"] != "Completed":
        await asyncio.sleep(pause := min(pause * 2, _LONGEST_POLL_SECONDS))
        invalidation = await patiently(cdn, partial(_call, client.get_invalidation, cdn, Id=invalidation["Id"]))


async def _call(operation: Any, cdn: Cdn, **parameters: Any) -> Any:
    try:
        return (await operation(DistributionId=cdn.id, **parameters))["Invalidation"]
    except ClientError as error:
        if status_of(error) == 429 or error.response["Error"].get("Code") in _BUSY:
            raise Throttled from None
        raise
