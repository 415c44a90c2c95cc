from unittest.mock import AsyncMock

import pytest
from temporalio.service import RPCError, RPCStatusCode

from rushes.settings import Settings
from workers import doctor


async def test_a_temporal_that_goes_away_after_it_was_reached_is_noted(tmp_path, monkeypatch):
    client = AsyncMock(namespace="default")
    client.workflow_service.describe_task_queue.side_effect = RPCError("reset", RPCStatusCode.UNAVAILABLE, b"")
    monkeypatch.setenv("TEMPORAL_ADDRESS", "unused")
    monkeypatch.setattr(doctor, "connect", AsyncMock(return_value=client))
    with pytest.raises(doctor.Note, match="queues were not checked"):
        await doctor.workers(Settings(home=tmp_path))
