import asyncio
import json
import subprocess

import aiohttp
from temporalio.api.sdk.v1 import WorkflowMetadata

from rushes.model.errors import Code, RushesError
from rushes.storage import layout
from tests.support import judge
from tests.support.stack import eventually, refusal
from tests.support.tools import tool
from workers import toolchain


async def signal_from_cli(stack, asset, name, *words):
    command = ["workflow", "signal", "--address", stack.temporal_address, "-w", asset.id, "--name", name, *words]
    await asyncio.to_thread(subprocess.run, [tool(toolchain.TEMPORAL), *command], check=True, capture_output=True)


async def ignored(stack, asset, count):
    async def check():
        return (await stack.kinds(asset)).count("decision_ignored") == count

    await eventually(check)


async def test_nothing_is_public_until_approval(stack, clip):
    asset = await stack.in_review(clip)
    assert await stack.public_keys(asset) == []
    assert asset.outputs == {}
    assert await asyncio.to_thread(judge.frame_numbers, asset.preview["hls"]) == list(range(60))

    await stack.client.approve(asset.id, asset.revision)
    asset = await stack.reach(asset, "published")

    assert asset.live_revision == asset.revision
    assert asset.decision.actor == "tester"
    for kind in ("hls", "dash", "download"):
        assert await asyncio.to_thread(judge.frame_numbers, asset.outputs[kind]) == list(range(60))


async def test_the_details_say_what_to_send_and_the_temporal_cli_can_send_it(stack, clip):
    asset = await stack.in_review(clip)
    metadata = await stack.run(asset).query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
    await signal_from_cli(stack, asset, "approve", "--input", metadata.current_details.split("```")[1])
    assert (await stack.reach(asset, "published")).decision.actor == "temporal-operator"


async def test_signals_that_name_no_revision_are_recorded_and_ignored(stack, clip):
    asset = await stack.in_review(clip)
    await signal_from_cli(stack, asset, "approve")
    for junk in (None, True, [1], {"revision": 7}, "0" * 16, b"\xff"):
        await stack.run(asset).signal("approve", junk)
    await ignored(stack, asset, 7)
    assert (await stack.client.get(asset.id)).state == "in_review"


async def test_a_policy_can_turn_raw_signals_off(stack, clip):
    asset = await stack.in_review(clip, {"review": {"raw_signals": False}})
    await stack.run(asset).signal("approve", {"revision": asset.revision})
    await ignored(stack, asset, 1)
    assert (await stack.client.approve(asset.id, asset.revision)).state == "publishing"


async def test_early_stale_and_late_decisions_change_nothing(stack, clip):
    asset = await stack.submit(clip.stat().st_size)
    assert await refusal(stack.client.approve(asset.id, "")) == Code.WRONG_STATE
    await stack.client.upload(asset.id, clip)
    asset = await stack.reach(asset, "in_review")
    assert await refusal(stack.client.approve(asset.id, "0" * 16)) == Code.WRONG_REVISION
    await stack.client.approve(asset.id, asset.revision)
    await stack.run(asset).result()

    assert await refusal(stack.client.reject(asset.id, asset.revision, "late")) == Code.WRONG_STATE
    assert (await stack.client.get(asset.id)).state == "published"
    kinds = await stack.kinds(asset)
    assert (kinds.count("decision"), kinds.count("decision_ignored")) == (1, 3)


async def test_of_decisions_sent_at_once_one_counts(stack, clip):
    asset = await stack.in_review(clip)
    calls = [stack.client.approve(asset.id, asset.revision) for _ in range(3)]
    calls += [stack.client.reject(asset.id, asset.revision, "no") for _ in range(3)]
    [winner] = [a for a in await asyncio.gather(*calls, return_exceptions=True) if not isinstance(a, RushesError)]
    await stack.reach(asset, "published" if winner.decision.approved else "rejected")
    assert bool(await stack.public_keys(asset)) == winner.decision.approved


async def test_rejected_work_goes_to_quarantine_and_the_source_stays(stack, clip):
    asset = await stack.in_review(clip)
    await stack.run(asset).signal("reject", {"revision": asset.revision, "reason": "Not ours"})
    await stack.run(asset).result()

    private = stack.service.stores.private
    folder = private.path(layout.quarantine(asset.id, asset.revision))
    assert json.loads((folder / "decision.json").read_text())["reason"] == "Not ours"
    assert judge.frame_numbers(folder / "master.m3u8") == list(range(60))
    assert await private.list(layout.work(asset.id)) == []
    assert await private.list(layout.source(asset.id, 1))
    assert await stack.public_keys(asset) == []
    async with aiohttp.request("GET", (await stack.client.get(asset.id)).preview["poster"]) as reply:
        assert reply.status == 200


async def test_reminders_come_and_expiry_suspends(stack, clip):
    asset = await stack.submit(clip, {"review": {"remind_seconds": 1, "expire_seconds": 3.5}})
    asset = await stack.reach(asset, "suspended")
    assert asset.error.code == Code.REVIEW_EXPIRED
    assert (await stack.kinds(asset)).count("reminder") >= 1
    assert await stack.public_keys(asset) == []

    again = await stack.client.retry(asset.id)
    assert (again.state, again.revision) == ("in_review", asset.revision)
    await stack.client.approve(asset.id, asset.revision)
    await stack.reach(asset, "published")


async def test_expiry_can_reject(stack, clip):
    asset = await stack.submit(clip, {"review": {"expire_seconds": 0.1, "on_expiry": "reject"}})
    assert (await stack.reach(asset, "rejected")).decision.actor == "policy"
