"""Prometheus metrics of the gateway's requests."""

import time
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rushes.model.errors import Code, RushesError
from rushes.telemetry.spans import span

SECONDS = Histogram(
    "rushes_request_seconds",
    "Until the answer began, or in gRPC until it ended. gRPC's outcomes are given as REST's statuses.",
    ("api", "operation", "status"),
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 5, 30),
)


def untraced(scope: MutableMapping[str, Any]) -> bool:
    """A span holds the URL, and those of media and of signing in hold secrets."""
    return not scope.get("path", "").startswith(("/v1/", "/console/api/"))


class RequestMetrics:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, answered = time.perf_counter(), False

        def observe(status: int) -> None:
            operation = getattr(scope.get("route"), "name", None) or "other"
            SECONDS.labels("rest", operation, int(status)).observe(time.perf_counter() - started)

        async def sending(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                observe(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception:
            if not answered:
                observe(HTTPStatus.INTERNAL_SERVER_ERROR)
            raise


@contextmanager
def observed_call(service: str, method: str, metadata: Mapping[str, str]) -> Iterator[None]:
    started, status = time.perf_counter(), 200
    try:
        with span(f"{service}/{method}", served=metadata):
            yield
    except Exception as error:
        status = (error.code if isinstance(error, RushesError) else Code.INTERNAL).http
        raise
    finally:
        SECONDS.labels("grpc", method, status).observe(time.perf_counter() - started)
