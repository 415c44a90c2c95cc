"""Runs that the catalog has left behind: by a reset, or by a save whose workflow task was lost."""

import pytest
from temporalio.client import WorkflowUpdateFailedError
from temporalio.common import SearchAttributePair, TypedSearchAttributes

from rushes.gateway.runs import Runs
from rushes.model import names
from rushes.model.asset import Decision, Problem
from rushes.model.job import Save
from rushes.model.state import State
from rushes.temporal import STAGE
from tests.support.histories import replay
from tests.support.operator import reset, reset_points
from tests.support.servers import refusing_port
from tests.support.stack import eventually, refusal, running_stack
from workers.recovery import notice_terminations

pytestmark = pytest.mark.filterwarnings("ignore:.*TMPRL1102")  # a stale run leaves its handlers unfinished


async def overtake(stack, asset, **changes):
    """Write as a workflow task does that Temporal never hears of."""
    assets = stack.service.catalog.assets
    old = (await assets.load(asset.id)).asset
    assert await assets.save(Save(asset=old.replace(version=old.version + 1, **changes), follows=old.version))


async def test_no_reset_brings_back_an_approval_that_was_withdrawn(stack, clip):
    asset = await stack.settled(await stack.published(clip))
    await stack.run(asset).result()
    first = (await stack.run(asset).describe()).run_id
    points = await reset_points(stack.run(asset))
    await stack.client.withdraw(asset.id)
    await stack.client.reopen(asset.id)
    trail = await stack.kinds(asset)
    for point in points:
        run = await reset(stack.temporal, asset.id, first, point)

        async def replaced(run=run):
            return (await run.describe()).status.name == "CONTINUED_AS_NEW"

        await eventually(replaced)
        await replay(run)
        assert await refusal(stack.client.retry(asset.id)) == "wrong_state"  # so the new run has begun
        assert (await stack.run(asset).query("status"))["state"] == "in_review"
        assert not await stack.public_keys(asset)
    assert await stack.kinds(asset) == trail


async def test_a_run_that_waits_while_the_catalog_has_moved_on_is_found(stack, clip):
    asset = await stack.in_review(clip)
    decision = Decision(approved=True, revision=asset.revision, actor="tester")
    await overtake(stack, asset, state=State.PUBLISHING, decision=decision)
    await stack.service.catalog.unsettled.doubt([asset.id])
    await stack.reach(asset, "published")


async def test_signals_to_a_stale_run_reach_the_next(stack, clip):
    asset = await stack.submit(clip.stat().st_size)
    assert await refusal(stack.client.retry(asset.id)) == "wrong_state"
    await overtake(stack, asset, title="ahead")
    await stack.client.upload(asset.id, clip)
    asset = await stack.reach(asset, "in_review")
    await overtake(stack, asset, priority=1)
    await stack.run(asset).signal("approve", {"revision": asset.revision})
    asset = await stack.reach(asset, "published")
    assert (asset.title, asset.priority, (await stack.kinds(asset)).count("decision")) == ("ahead", 1, 1)


async def test_a_signal_to_stop_a_recording_does_too(stack):
    asset = await stack.client.record(f"rtmp://127.0.0.1:{refusing_port()}/live", wait_seconds=3600)
    assert await refusal(stack.client.retry(asset.id)) == "wrong_state"
    await overtake(stack, asset, title="ahead")
    await stack.run(asset).signal("stop")
    assert (await stack.reach(asset, "failed")).error.code == "empty"


async def test_a_command_to_a_stale_run_goes_on_to_the_next(stack):
    asset = await stack.submit(1)
    assert await refusal(stack.client.retry(asset.id)) == "wrong_state"
    await overtake(stack, asset, title="ahead")
    assert (await stack.client.cancel(asset.id)).title == "ahead"


async def test_a_stale_run_refuses_nothing_on_the_strength_of_its_old_state(stack):
    asset = await stack.submit(1)
    assert await refusal(stack.client.retry(asset.id)) == "wrong_state"
    await overtake(stack, asset, state=State.SUSPENDED, error=Problem(code="worker_lost", message="Lost."))
    assert (await stack.client.retry(asset.id)).state == "uploading"


async def test_the_end_of_an_upload_outlives_a_run_that_was_terminated_before_it_heard(tmp_path, clip):
    async with running_stack(tmp_path, queues=[]) as stack:
        asset = await stack.submit(clip)
        await stack.run(asset).terminate()
        # A restored catalog may not know a run. That must not hold up the others.
        stranger = await stack.temporal.start_workflow(
            names.ASSET_WORKFLOW,
            id="unknown",
            task_queue="none",
            start_signal=names.UPLOADED_SIGNAL,
            search_attributes=TypedSearchAttributes([SearchAttributePair(STAGE, "uploading")]),
        )
        await stranger.terminate()

        async def listed():
            return (await stack.temporal.count_workflows("ExecutionStatus = 'Terminated'")).count == 2

        await eventually(listed)

        async def running_again():
            await notice_terminations(stack.temporal, stack.service.catalog)
            return (await stack.run(asset).describe()).status.name == "RUNNING"

        await eventually(running_again)
        events = (await stack.run(asset).fetch_history()).events
        assert "uploaded" in [event.workflow_execution_signaled_event_attributes.signal_name for event in events]


@pytest.mark.parametrize("command", ["cancel", "hold", "delete"])
async def test_a_command_that_counted_succeeds_though_its_answer_was_lost(stack, monkeypatch, command):
    asset, send = await stack.submit(1), Runs._update

    async def unanswered(*arguments):
        monkeypatch.undo()
        await send(*arguments)
        raise WorkflowUpdateFailedError(RuntimeError())

    monkeypatch.setattr(Runs, "_update", unanswered)
    await getattr(stack.client, command)(asset.id)
    assert (await stack.kinds(asset)).count(command) == 1
