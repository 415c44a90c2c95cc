"""A plain PURGE of each URL, as Varnish and others take it."""

from typing import Any
from urllib.parse import urlsplit

from rushes.cdn.purge import Stale, request, token
from rushes.model.config import Cdn
from rushes.tasks import bounded

_WIDTH = 8
_FINE = (200, 204, 404, 412)  # some caches answer with the last two for what they do not hold


async def purge(cdn: Cdn, session: Any, url: str, stale: Stale) -> None:
    public = urlsplit(url)
    base = cdn.endpoint.rstrip("/") + public.path if cdn.endpoint else url
    headers = {"Host": public.netloc} | ({"Authorization": f"Bearer {token(cdn)}"} if cdn.token_env else {})
    await bounded(
        stale.keys, _WIDTH, lambda key: request(cdn, session, "PURGE", f"{base}/{key}", _FINE, headers=headers)
    )
