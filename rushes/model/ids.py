"""An asset's id sorts by the time of creation, cannot be guessed, and ends in the name of its store.

So a worker, or a URL of a published file, finds the store without the catalog.
"""

import secrets
import time

from rushes.model.config import DEFAULT_STORE


def new_id(store: str = DEFAULT_STORE) -> str:
    unique = f"{time.time_ns() // 10**6:011x}{secrets.token_hex(7)}"
    return unique if store == DEFAULT_STORE else f"{unique}-{store}"


def store_of(asset_id: str) -> str:
    return asset_id.partition("-")[2] or DEFAULT_STORE
