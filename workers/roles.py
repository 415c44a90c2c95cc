"""The long-running roles: worker and gateway."""

import asyncio
import gc
import os
import signal
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Any

import structlog
from temporalio.client import Client

from rushes.catalog.catalog import Catalog
from rushes.gateway.service import Service
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.names import Queue
from rushes.settings import Settings
from rushes.storage.stores import Stores
from rushes.tasks import together
from workers.queues import build_workers
from workers.upkeep import keep_up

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


async def work(settings: Settings, client: Client, queues: Collection[Queue], stop: asyncio.Event) -> None:
    watching = Queue.IO in queues and bool(load_config(settings.config).watches)
    async with (
        opened(settings, Queue.CONTROL in queues or watching) as (stores, catalog),
        build_workers(settings, client, stores, catalog, queues) as workers,
    ):

        async def shut_down() -> None:
            await stop.wait()
            await together(*(worker.shutdown() for worker in workers))

        log.info("working", queues=[queue.value for queue in queues])
        upkeep = [keep_up(settings, client, catalog, stop)] if catalog and Queue.CONTROL in queues else []
        await together(*(worker.run() for worker in workers), *upkeep, shut_down())


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        message = f"Cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. Choose another --port."
        raise RushesError(Code.UNAVAILABLE, message) from None


def serving_grpc(service: Service, host: str, port: int) -> AbstractAsyncContextManager[str]:
    from rushes.gateway.rpc import grpc_server  # workers do without it

    return grpc_server(service, host, port)


async def serve(service: Service, listener: socket.socket, stop: asyncio.Event) -> None:
    import uvicorn  # FastAPI is slow to import, and workers do without it

    from rushes.gateway.rest import create_app

    class Server(uvicorn.Server):
        def capture_signals(self) -> Any:
            return nullcontext()  # `stop` is how it ends

    # No access log: preview URLs hold their signature.
    config = uvicorn.Config(create_app(service), log_config=None, access_log=False, timeout_graceful_shutdown=3)
    server = Server(config)
    gc.freeze()  # or each full collection would walk all that was imported, while requests wait
    # asyncio sets this only on sockets made with an explicit protocol. Without it, a reply can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def shut_down() -> None:
        await stop.wait()
        server.should_exit = True

    await together(server.serve([listener]), shut_down())
