"""A worker that stood still must not go on with a task that Temporal has given to another."""

import asyncio
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from activities.harness import Harness


def run(work, client=None, **info):
    environment = ActivityEnvironment(client=client)
    info = {"heartbeat_timeout": timedelta(seconds=1), "started_time": datetime.now(UTC), **info}
    environment.info = replace(environment.info, **info)
    return environment.run(Harness().intercept_activity(SimpleNamespace(execute_activity=work)).execute_activity, None)


async def test_a_task_ends_when_its_worker_wakes_too_late():
    async def work(_):
        await asyncio.sleep(0.01)
        time.sleep(1.1)
        await asyncio.sleep(0.01)
        pytest.fail("it went on")

    with pytest.raises(ApplicationError, match="worker_lost"):
        await run(work)


async def test_a_task_that_arrives_too_late_is_not_begun(stack):
    async def work(_):
        pytest.fail("it began")

    with pytest.raises(ApplicationError, match="too late"):
        await run(work, stack.temporal, started_time=datetime.now(UTC) - timedelta(seconds=2))


async def test_a_worker_whose_clock_is_ahead_works(stack, clip, monkeypatch):
    monkeypatch.setattr(
        "activities.harness.datetime", SimpleNamespace(now=lambda zone: datetime.max.replace(tzinfo=zone))
    )
    await stack.published(clip)
