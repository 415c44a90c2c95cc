"""Cloudflare's purge_cache. Prefix purges are rationed, to five a minute on the free plan, so takedowns get them."""

import json
from contextlib import suppress
from typing import Any

from rushes.cdn.purge import Stale, failed, groups, request, token
from rushes.model.config import Cdn

_API = "https://api.cloudflare.com/client/v4"
_URLS_AT_ONCE, _PREFIXES_AT_ONCE = 100, 30


async def purge(cdn: Cdn, session: Any, url: str, stale: Stale) -> None:
    if stale.takedown:
        prefixes = [f"{url.partition('://')[2]}/{path}" for path in (*stale.files, *stale.folders)]
        bodies = [{"prefixes": group} for group in groups(prefixes, _PREFIXES_AT_ONCE)]
    else:
        bodies = [{"files": group} for group in groups([f"{url}/{key}" for key in stale.keys], _URLS_AT_ONCE)]
    api, headers = f"{cdn.endpoint or _API}/zones/{cdn.id}/purge_cache", {"Authorization": f"Bearer {token(cdn)}"}
    for body in bodies:
        if not _succeeded(text := await request(cdn, session, "POST", api, json=body, headers=headers)):
            raise failed(cdn, text)


def _succeeded(reply: str) -> bool:
    with suppress(ValueError, KeyError, TypeError):
        return json.loads(reply)["success"] is True
    return False
