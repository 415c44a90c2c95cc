"""What an HTTP request meets before its route: a bound on its size, CORS and tus's framing, the console's headers."""

import re
from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rushes.gateway.console.headers import headers_for
from rushes.gateway.tus import VERSION
from rushes.model import limits

_UPLOADS = re.compile(r"/v1/(uploads|assets/[^/]+/source(/tail|/direct|/complete)?)")
_OWN_BOUND = re.compile(r"/v1/assets/[^/]+/source(/tail)?")
_EXPOSED = ["Location", "Retry-After", "Tus-Resumable", "Tus-Version", "Tus-Extension", "Tus-Max-Size"]
_EXPOSED += ["Upload-Offset", "Upload-Length", "Upload-Expires", "Upload-Metadata"]


class Edge:
    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        allowed = [origin.rstrip("/").lower() for origin in origins]
        self._uploads = CORSMiddleware(self._tus, allowed, ["*"], ["*"], expose_headers=_EXPOSED)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = scope["type"] == "http" and _UPLOADS.fullmatch(scope["path"])
        if not _OWN_BOUND.fullmatch(scope.get("path", "")):
            receive = _bounded(receive)
        if fields := headers_for(scope.get("path", "")):
            send = _adding(fields, send)
        await (self._uploads if upload else self._app)(scope, receive, send)

    async def _tus(self, scope: Scope, receive: Receive, send: Send) -> None:
        method = Headers(scope=scope).get("X-HTTP-Method-Override", scope["method"])
        await self._app({**scope, "method": method.upper()}, receive, _adding({"Tus-Resumable": VERSION}, send))


def _adding(fields: dict[str, str], send: Send) -> Send:
    async def added(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(fields)
        await send(message)

    return added


def _bounded(receive: Receive) -> Receive:
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limits.REQUEST_BYTES:
            raise HTTPException(413, f"The request is over {limits.REQUEST_BYTES // 2**20} MiB.")
        return message

    return counted
