"""The checks behind /readyz."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

import structlog
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from rushes.catalog.catalog import Catalog
from rushes.tasks import together

log = structlog.get_logger()
Check = Callable[[], Awaitable[object]]


async def tried(checks: Mapping[str, Check], seconds: float = 2) -> dict[str, bool]:
    """Which of them ended in time and without an error."""

    async def passes(name: str) -> bool:
        try:
            async with asyncio.timeout(seconds):
                await checks[name]()
        except Exception as error:
            log.warning("a check failed", check=name, cause=repr(error))
            return False
        return True

    return dict(zip(checks, await together(*map(passes, checks)), strict=True))


def temporal_check(client: Client) -> Check:
    """Unlike gRPC's health check, this needs the credentials and the namespace to be right."""
    return lambda: client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))


async def gateway_readiness(catalog: Catalog) -> dict[str, bool]:
    """Without Temporal a gateway still serves reads and playback, so it stays in the load balancer."""
    return await tried({"catalog": lambda: catalog.database.read(lambda link: link.exec_driver_sql("SELECT 1").all())})
