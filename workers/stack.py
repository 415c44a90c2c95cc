"""`rushes up`: Temporal, the gateway and workers on one machine."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack

from rushes.gateway.service import Service
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.settings import LocalStack, Settings
from rushes.tasks import together
from workers import toolchain
from workers.devserver import DevServer, dev_server, local_environment
from workers.observing import monitored_gateway, traced
from workers.roles import listen, on_stop_signal, opened, serve, serving_grpc
from workers.scratch import locked
from workers.supervisor import Supervisor


async def run_stack(
    settings: Settings, port: int, grpc_port: int, workers: bool, on_ready: Callable[[LocalStack], None]
) -> None:
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as held:
        try:
            held.enter_context(locked(settings.home))
        except BlockingIOError:
            raise RushesError(Code.UNAVAILABLE, f"A stack already runs in {settings.home}.") from None
        listener = held.enter_context(listen("127.0.0.1", port))
        # A killed stack leaves this file. Its Temporal port is taken again, so workers find their way back.
        earlier = settings.local_stack()
        temporal = await toolchain.find(toolchain.TEMPORAL, settings.temporal)
        if workers:
            await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
        wanted = int(earlier.temporal_address.rpartition(":")[2]) if earlier else 7233
        server = held.enter_context(dev_server(temporal, settings.home, lasting=True, port=wanted))
        stop = on_stop_signal()
        async with opened(settings) as (stores, catalog):
            assert catalog
            token = earlier.token if earlier else ""
            try:
                await catalog.keys.caller(token)
            except RushesError:
                token = await catalog.keys.create(Caller(name="local", roles=frozenset({Role.ADMIN})))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            client = traced(await server.connect(), "gateway")
            service = await Service.open(
                settings.model_copy(update={"url": settings.url or url}), catalog, stores, client
            )
            supervisor = Supervisor(settings, {**local_environment(), "RUSHES_HOME": str(settings.home)})
            async with serving_grpc(service, "127.0.0.1", grpc_port) as grpc, monitored_gateway(service, supervisor):
                stack = LocalStack(
                    url=url, token=token, temporal_address=server.address, temporal_ui=server.ui, grpc_address=grpc
                )
                _announce(settings, stack)
                on_ready(stack)
                if workers:  # in a process of their own, so that a busy gateway cannot hold up their heartbeats
                    supervisor.start(())
                await together(serve(service, listener, stop), _watch(server, stop), supervisor.until(stop))


def _announce(settings: Settings, stack: LocalStack) -> None:
    draft = settings.stack_file.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_bytes(stack.to_json())
    draft.replace(settings.stack_file)


async def _watch(server: DevServer, stop: asyncio.Event) -> None:
    while not stop.is_set():
        if server.process.poll() is not None:
            raise RushesError(Code.UNAVAILABLE, f"Temporal has stopped. Its log is {server.log}.")
        await asyncio.sleep(0.2)
