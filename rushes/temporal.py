"""Connecting to Temporal."""

import functools
import json
import os
from datetime import timedelta
from itertools import accumulate

from temporalio.api.enums.v1 import IndexedValueType, TaskQueueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DescribeNamespaceRequest,
    DescribeTaskQueueRequest,
    DescribeTaskQueueResponse,
)
from temporalio.client import Client
from temporalio.common import SearchAttributeKey
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from rushes.model import names
from rushes.model.errors import Code, RushesError
from rushes.payloads import CONVERTER
from rushes.settings import Settings

STAGE = SearchAttributeKey.for_keyword(names.STAGE_ATTRIBUTE)
TENANT = SearchAttributeKey.for_keyword(names.TENANT_ATTRIBUTE)
TITLE = SearchAttributeKey.for_text(names.TITLE_ATTRIBUTE)
_ATTRIBUTE_BYTES = 2000  # Temporal refuses a value of over 2,048


def searchable(text: str) -> str:
    """As much as fits a search attribute. That is sent as JSON, where one letter can take twelve bytes."""
    sizes = accumulate(len(json.dumps(letter)) - 2 for letter in text)
    return text[: sum(size <= _ATTRIBUTE_BYTES for size in sizes)]


@functools.cache
def _runtime() -> Runtime:
    # Workers' heartbeats tell the autoscaler what is running. By default they come once a minute.
    return Runtime(telemetry=TelemetryConfig(), worker_heartbeat_interval=timedelta(seconds=2))


async def connect(settings: Settings) -> Client:
    """Temporal's own TEMPORAL_* variables and profile file apply. Without an address, the local stack does."""
    stack = None if os.environ.get("TEMPORAL_ADDRESS") else settings.local_stack()
    identity = f"{os.getpid()}@{settings.host}"  # heartbeats carry the client's, whatever a worker polls as
    if stack:
        return await connect_local(stack.temporal_address, identity)
    try:
        config = ClientConfig.load_client_connect_config()
    except (OSError, RuntimeError) as error:
        raise RushesError(Code.INVALID_REQUEST, f"TEMPORAL_* settings: {error}") from None
    if not config.get("target_host"):
        config["target_host"] = "127.0.0.1:7233"
    try:
        client = await Client.connect(**config, identity=identity, data_converter=CONVERTER, runtime=_runtime())
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, retry=True)
        return client
    except RPCError as error:
        raise RushesError(Code.UNAVAILABLE, f"Temporal refuses TEMPORAL_NAMESPACE: {error.message}") from None
    except ValueError as error:
        raise RushesError(Code.INVALID_REQUEST, f"TEMPORAL_* settings: {error}") from None
    except RuntimeError as error:
        if "ConnectionRefused" in str(error):
            raise _unreachable(config["target_host"]) from error
        message = f"Cannot connect to Temporal at {config['target_host']}. Check its TLS and key settings: {error}"
        raise RushesError(Code.UNAVAILABLE, message) from error


async def connect_local(address: str, identity: str | None = None) -> Client:
    try:
        return await Client.connect(address, identity=identity, data_converter=CONVERTER, runtime=_runtime())
    except RuntimeError as error:
        raise _unreachable(address) from error


def _unreachable(address: str) -> RushesError:
    message = f"Temporal does not answer at {address}. Start `rushes up`, or set TEMPORAL_ADDRESS."
    return RushesError(Code.UNAVAILABLE, message)


async def register_attributes(client: Client) -> None:
    operator, namespace = client.operator_service, client.namespace
    try:
        known = await operator.list_search_attributes(ListSearchAttributesRequest(namespace=namespace))
        missing = {
            key.name: IndexedValueType.ValueType(key.indexed_value_type)
            for key in (STAGE, TENANT, TITLE)
            if key.name not in known.custom_attributes
        }
        if missing:
            request = AddSearchAttributesRequest(namespace=namespace, search_attributes=missing)
            await operator.add_search_attributes(request)
    except RPCError as error:
        # Temporal Cloud keeps this service to itself; there the operator adds them.
        if error.status not in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.ALREADY_EXISTS):
            raise


def is_gone(error: Exception) -> bool:
    return isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND


async def pollers(client: Client, queue: str) -> list[str]:
    """The identities of the workers that polled the queue in the last five minutes."""
    return [poller.identity for poller in (await describe_queue(client, queue)).pollers]


async def describe_queue(client: Client, queue: str, stats: bool = False) -> DescribeTaskQueueResponse:
    kind = "WORKFLOW" if queue == names.Queue.CONTROL else "ACTIVITY"
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.Value(f"TASK_QUEUE_TYPE_{kind}"),
        report_stats=stats,
    )
    return await client.workflow_service.describe_task_queue(request, timeout=timedelta(seconds=5))
