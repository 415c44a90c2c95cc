"""The long-running roles: worker and gateway."""

import asyncio
import errno
import gc
import signal
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from typing import Any

import structlog
from temporalio.client import Client
lazy import uvicorn

from rushes.catalog.catalog import Catalog
from rushes.gateway.service import Service
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.names import Queue
from rushes.model.pools import encodes
from rushes.settings import Settings
from rushes.storage.stores import Stores
from rushes.tasks import together
from workers.crew import Crew, serve_until
from workers.encoders import encoders
from workers.functions import serve_functions
from workers.queues import build_workers
from workers.upkeep import keep_up
lazy from rushes.gateway.rest import create_app
lazy from rushes.gateway.rpc import grpc_server

log = structlog.get_logger()


@asynccontextmanager
async def opened(settings: Settings, with_catalog: bool = True) -> AsyncIterator[tuple[Stores, Catalog | None]]:
    stores = Stores.open(settings)
    catalog = await Catalog.open(settings.catalog_url) if with_catalog else None
    try:
        yield stores, catalog
    finally:
        await stores.close()
        if catalog:
            catalog.close()


def on_stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def work(settings: Settings, client: Client, queues: Collection[str], stop: asyncio.Event) -> None:
    watching = Queue.IO in queues and bool(load_config(settings.config).watches)
    async with AsyncExitStack() as held:
        stores, catalog = await held.enter_async_context(opened(settings, Queue.CONTROL in queues or watching))
        workers = await build_workers(settings, client, stores, catalog, queues)
        jobs = [serve_until(workers, stop), serve_functions(settings, client, stores, queues, stop)]
        if encoding := list(filter(encodes, queues)):
            hire = await held.enter_async_context(encoders(settings, client, stores, queues))
            jobs.append(Crew(stores.private, settings.host, encoding, hire).run(stop))
        if catalog and Queue.CONTROL in queues:
            jobs.append(keep_up(settings, client, catalog, stop))
        log.info("working", queues=list(map(str, queues)))
        await together(*jobs)


def listen(host: str, port: int, option: str = "--port") -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        advice = f" Choose another {option}." if error.errno in (errno.EADDRINUSE, errno.EACCES) else ""
        message = f"Cannot listen on {host}:{port}: {cause}.{advice}"
        raise RushesError(Code.UNAVAILABLE, message) from None
    # asyncio sets this only on sockets made with an explicit protocol. Without it, a reply can wait 40 ms for an ACK.
    # A connection inherits it when it arrives, which can be long before the server accepts it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serving_grpc(service: Service, host: str, port: int) -> AbstractAsyncContextManager[str]:
    return grpc_server(service, host, port)


async def serve(service: Service, listener: socket.socket, stop: asyncio.Event) -> None:
    class Server(uvicorn.Server):
        def capture_signals(self) -> Any:
            return nullcontext()  # `stop` is how it ends

    # No access log: preview URLs hold their signature.
    config = uvicorn.Config(create_app(service), log_config=None, access_log=False, timeout_graceful_shutdown=3)
    server = Server(config)
    gc.freeze()  # or each full collection would walk all that was imported, while requests wait

    async def shut_down() -> None:
        await stop.wait()
        server.should_exit = True

    await together(server.serve([listener]), shut_down())
