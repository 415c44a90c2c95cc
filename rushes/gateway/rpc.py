"""The gRPC face of the service: its server, who is calling, and errors as statuses."""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from rushes.gateway.proto.rushes.v1 import assets_pb2
from rushes.gateway.rpc_calls import calls_of, written
from rushes.gateway.service import Service
from rushes.model import limits, names
from rushes.model.caller import Caller
from rushes.model.errors import Code, RateLimited, RushesError
from rushes.telemetry.requests import observed_call

log = structlog.get_logger()
SERVICE: Any = assets_pb2.DESCRIPTOR.services_by_name["AssetService"]
_TICKETS_TOO = ("Upload", "GetUpload", "DirectUpload", "CompleteUpload")


def _handlers(service: Service) -> dict[str, Any]:
    @asynccontextmanager
    async def answering(name: str, context: Any) -> AsyncIterator[Caller]:
        metadata = dict(context.invocation_metadata())
        scheme, _, token = metadata.get("authorization", "").partition(" ")
        token = token if scheme.lower() == "bearer" else None
        try:
            with observed_call(SERVICE.full_name, name, metadata):
                if name in _TICKETS_TOO:
                    yield await service.access.uploader(token)
                else:
                    yield await service.access.caller(token, metadata.get(names.ON_BEHALF_OF.lower()))
        except Exception as caught:
            if not isinstance(error := caught, RushesError):
                log.exception("failed", method=name)
                error = RushesError(Code.INTERNAL)
            wait = [("retry-after", str(error.retry_after))] if isinstance(error, RateLimited) else []
            trailers = (("rushes-code", error.code.value), *wait)
            await context.abort(grpc.StatusCode[error.code.grpc], error.message[:1000], trailers)

    def handler(method: Any, call: Any) -> Any:
        request, response = (getattr(assets_pb2, kind.name) for kind in (method.input_type, method.output_type))

        async def answer(message: Any, context: Any) -> Any:
            async with answering(method.name, context) as caller:
                if inspect.isawaitable(result := call(caller, message)):
                    return written(await result, response)
                async for item in result:
                    await context.write(written(item, response))
            return None

        shape = "_".join("stream" if each else "unary" for each in (method.client_streaming, method.server_streaming))
        return getattr(grpc, f"{shape}_rpc_method_handler")(answer, request.FromString, response.SerializeToString)

    calls = calls_of(service)
    return {method.name: handler(method, calls[method.name]) for method in SERVICE.methods}


@asynccontextmanager
async def grpc_server(service: Service, host: str, port: int) -> AsyncIterator[str]:
    """Gives the address that it listens on."""
    options = [("grpc.max_receive_message_length", limits.REQUEST_BYTES), ("grpc.so_reuseport", 0)]
    server = grpc.aio.server(options=options)
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, _handlers(service))])
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    host = f"[{host}]" if ":" in host else host
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise RushesError(Code.UNAVAILABLE, f"Cannot listen on {host}:{port}. Choose another --grpc-port.") from None
    await server.start()
    try:
        yield f"{host}:{port}"
    finally:
        await checks.enter_graceful_shutdown()
        await server.stop(3)
