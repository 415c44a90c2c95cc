"""Fastly's purge by surrogate key. The service tags each answer with its path's asset and the name that follows."""

from typing import Any

from rushes.cdn.purge import Stale, groups, request, token
from rushes.model.config import Cdn

_API = "https://api.fastly.com"
_KEYS_AT_ONCE = 256


async def purge(cdn: Cdn, session: Any, url: str, stale: Stale) -> None:
    api, headers = f"{cdn.endpoint or _API}/service/{cdn.id}/purge", {"Fastly-Key": token(cdn)}
    for group in groups([*stale.files, *stale.folders], _KEYS_AT_ONCE):
        await request(cdn, session, "POST", api, json={"surrogate_keys": group}, headers=headers)
