"""Attachments on their way into an edit, and out of the store when none names them.

A command's files wait in a folder of their own, an offer, because a sweep may run before the workflow hears of them.
"""

import secrets
import time
from collections.abc import Collection

from rushes.storage import layout
from rushes.storage.store import Store

_STALE_SECONDS = 86400  # after which its command will not come


def new_name() -> str:
    return f"{int(time.time())}-{secrets.token_hex(8)}"


async def take(store: Store, asset_id: str, names: Collection[str]) -> None:
    for name in names:
        for entry in await store.list(layout.offer(asset_id, name)):
            await store.put(layout.attachment(asset_id, entry.key.rpartition("/")[2]), await store.get(entry.key))
            await store.delete([entry.key])


async def sweep(store: Store, asset_id: str, named: Collection[str]) -> int:
    """Erase stale offers, and all attachments but the named. Returns the bytes of those."""
    offered, oldest = await store.list(layout.offers(asset_id)), time.time() - _STALE_SECONDS
    going = [key for key, _ in offered if int(key.split("/")[-2].partition("-")[0]) < oldest]
    kept = {layout.attachment(asset_id, sha256) for sha256 in named}
    found = await store.list(layout.attachments(asset_id))
    await store.delete(going + [key for key, _ in found if key not in kept])
    return sum(size for key, size in found if key in kept)
