"""The runs whose histories are kept. `make histories` records them.

To add one, write a function with `@scenario` that brings a workflow to the point that should be kept, and returns
its asset or its id. All its runs and children are saved under the function's name.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from rushes.model import names
from rushes.model.errors import RushesError
from rushes.model.function import CALL_WORKFLOW
from rushes.model.requests import Changes, SourceRequest, Subtitles
from tests.support import clips
from tests.support.flows import finish, install, listed, run_when, start
from tests.support.operator import reset, reset_points
from tests.support.servers import refusing_port
from tests.support.stack import eventually
from tests.support.streams import playlist

SCENARIOS = {}
TWO_RUNGS = {"video": {"rungs": [180, 90], "passthrough": False}}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def config(folder):
    """The operator's file for the stack that they all run on."""
    (folder / "drop").mkdir()
    (folder / "flows").mkdir()
    return {"watches": {"drop": {"location": str(folder / "drop"), "every_seconds": 3600, "settle_seconds": 0.5}}}


async def has_event(stack, asset, kind):
    async def look():
        return kind in await stack.kinds(asset)

    await eventually(look)
    return asset


async def latest(stack, workflow):
    """The id of the newest run of this type, once it has closed."""

    async def look():
        runs = [run async for run in stack.temporal.list_workflows(f"WorkflowType = '{workflow}'")]
        return runs and (run := max(runs, key=lambda run: run.start_time)).close_time and run.id

    return await eventually(look)


# Runs that wait. These are the ones that an upgrade meets.


@scenario
async def waiting_for_upload(stack, clip):
    return await stack.submit(1000)


@scenario
async def waiting_for_review(stack, clip):
    return await stack.in_review(clip)


@scenario
async def waiting_for_review_after_a_reminder(stack, clip):
    policy = {"review": {"escalate_seconds": 0.1}}
    asset = await has_event(stack, await stack.in_review(clip, policy), "escalation")
    await stack.client.update(asset.id, Changes(title="Amended", priority=2))
    await stack.run(asset).signal("approve", {"revision": "another"})
    return await has_event(stack, asset, "decision_ignored")


@scenario
async def waiting_for_a_second_approver(stack, clip):
    asset = await stack.in_review(clip, {"review": {"approvers": 2}})
    return await stack.client.approve(asset.id, asset.revision)


@scenario
async def waiting_for_release(stack, clip):
    asset = await stack.in_review(clip, release_at=datetime.now(UTC) + timedelta(days=1))
    return await stack.client.approve(asset.id, asset.revision)


@scenario
async def waiting_for_a_stream(stack, clip):
    return await stack.submit(f"rtmp://127.0.0.1:{refusing_port()}/live", record={"wait_seconds": 3600})


@scenario
async def suspended_by_an_expired_review(stack, clip):
    return await stack.reach(await stack.submit(clip, {"review": {"expire_seconds": 0.1}}), "suspended")


@scenario
async def suspended_and_retried(stack, clip):
    asset = await stack.reach(await stack.submit(clip, sha256="0" * 64), "suspended")
    await stack.client.retry(asset.id, SourceRequest(md5="0" * 32))
    return await stack.reach(asset, "suspended")


# Endings


@scenario
async def published(stack, clip):
    return await stack.settled(await stack.published(clip))


@scenario
async def published_in_stages_and_revised(stack, clip):
    policy = {"review": {"when": "before"}, "publish": {"first_rungs": 90}}
    asset = await stack.settled(await stack.published(clip, policy, profile=TWO_RUNGS))
    await stack.client.replace_caption(asset.id, Subtitles(text="1\n00:00:00,000 --> 00:00:01,000\nHi\n"))
    await stack.run(asset).signal("approve", {"revision": (await stack.reach(asset, "in_review")).revision})
    return await stack.settled(await stack.reach(asset, "published"))


@scenario
async def published_after_a_pause(stack, clip):
    await stack.client.pause()
    asset = await has_event(stack, await stack.submit(clip, {"review": {"when": "none"}}, profile="music"), "paused")
    await stack.client.resume()
    return await stack.settled(await stack.reach(asset, "published"))


@scenario
async def withdrawn_held_and_deleted(stack, clip):
    asset = await stack.settled(await stack.published(clip))
    for command in ("report", "withdraw", "hold", "lift_hold"):
        await getattr(stack.client, command)(asset.id)
        await stack.settled(asset)
    await stack.client.delete(asset.id)
    return asset


@scenario
async def failed(stack, clip):
    (path := clip.with_name("text.mp4")).write_text("This is no film.")
    return await stack.settled(await stack.submit(path))


@scenario
async def cancelled(stack, clip):
    return await stack.settled(await stack.client.cancel((await stack.in_review(clip)).id))


@scenario
async def cancelled_in_temporal(stack, clip):
    await stack.run(asset := await stack.submit(1000)).cancel()
    return await stack.settled(asset)


@scenario
async def terminated_and_reset(stack, clip):
    asset = await stack.in_review(clip)
    points, first = await reset_points(stack.run(asset)), (await stack.run(asset).describe()).run_id
    await stack.run(asset).terminate()
    run = await reset(stack.temporal, asset.id, first, points[1])

    async def replaced():
        return (await run.describe()).close_time

    await eventually(replaced)
    await stack.client.update(asset.id, Changes(priority=1))  # so the next run has begun
    return asset


@scenario
async def rejected_and_reopened(stack, clip):
    other = clips.maker(clip.parent)("other.mp4", clips.pattern(seconds=1), clips.X264)  # a rejection flags its file
    asset = await stack.in_review(other)
    await stack.settled(await stack.client.reject(asset.id, asset.revision, "No."))
    return await stack.client.reopen(asset.id)


# Other ways in, and other workflows


@scenario
async def recorded(stack, clip):
    async with playlist(clip, clip.parent) as url:
        return await stack.in_review(url, record={})


@scenario
async def recording_stopped(stack, clip):
    return await stack.settled(await stack.client.stop((await waiting_for_a_stream(stack, clip)).id))


@scenario
async def recording_cancelled(stack, clip):
    return await stack.settled(await stack.client.cancel((await waiting_for_a_stream(stack, clip)).id))


@scenario
async def encoded_in_batches_during_the_upload(stack, clip):
    data = clips.maker(clip.parent)("long.ts", clips.pattern("96x64", 5, 40), clips.X264, "-g 5").read_bytes()
    video = {"rungs": [64], "segment_seconds": 2, "chunk_seconds": 2, "passthrough": False}
    asset = await stack.submit(len(data), profile={"video": video})

    async def send(start, end):
        path, headers = f"/v1/assets/{asset.id}/source", {"Upload-Offset": str(start)}
        await stack.http("PATCH", path, data=data[start:end], headers=headers)

    await send(0, len(data) - 188)
    await stack.run(asset).signal(names.ARRIVING_SIGNAL)
    await latest(stack, "Window")
    await send(len(data) - 188, len(data))
    return await stack.reach(asset, "in_review")


@scenario
async def function_called(stack, clip):
    await stack.client.call("analyze", asset_id=(await stack.in_review(clip)).id)
    return await latest(stack, CALL_WORKFLOW)


@scenario
async def function_failed(stack, clip):
    with suppress(RushesError):
        await stack.client.call("analyze", asset_id=(await stack.in_review(clip)).id, timeout_seconds=0.01)
    return await latest(stack, CALL_WORKFLOW)


@scenario
async def watched_folder(stack, clip):
    (stack.settings.home / "drop" / "dropped.mp4").write_bytes(clip.read_bytes())
    await stack.service.runs.scan_now("drop")

    async def taken():
        return [asset async for asset in stack.client.assets(batch="watch:drop")]

    await eventually(taken)
    return await latest(stack, names.WATCH_WORKFLOW)


# Flows


@scenario
async def flow_of_every_kind_of_step(stack, clip):
    text = """
steps:
  pick: {choice: [{when: '=`true`', then: trial}]}
  trial: {split: {nap: 1, doze: 1}}
  doze: {suspend: {seconds: 0.01}}
  nap: {suspend: {seconds: 0.01}}
  inner: {flow: inner}
  few: {foreach: [1, 2], pass: =item}
  many: {foreach: =input.list, pass: =item, concurrency: 1}
  late: {call: analyze, queue: pool-x, wait_seconds: 0.1, retry: {attempts: 1}, fallback: {pass: 1}}
  done: {return: =inner.output}
inputs: {list: {}}
"""
    run = await finish(stack, text, {"list": list(range(201))}, inner="steps: {done: {return: 1}}")
    assert run.state == "succeeded", run.error
    return run


@scenario
async def flow_waiting_in_a_batch(stack, clip):
    run = await start(stack, f"steps: {{each: {{foreach: {[0] * 201}, concurrency: 1, call: analyze, queue: pool-x}}}}")

    async def has_child():
        return any(child.run_id for child in (await stack.run(run).describe()).raw_description.pending_children)

    await eventually(has_child)
    return run


@scenario
async def flow_failed_and_run_again(stack, clip):
    run = await finish(stack, "steps: {each: {foreach: =run.id, pass: 1}}")
    return await stack.client.wait_for_run((await stack.client.rerun(run.id)).id)


@scenario
async def flow_answered_and_cancelled(stack, clip):
    run = await start(stack, "steps: {ask: {suspend: {prompt: Go}}, nap: {needs: ask, suspend: {seconds: 1000}}}")
    await run_when(stack, run, lambda run: run.state == "waiting")
    await stack.client.resume_run(run.id)
    return await stack.client.wait_for_run((await stack.client.cancel_run(run.id)).id)


@scenario
async def waiting_for_a_hook_that_waits_for_a_person(stack, clip):
    hooks = {"before_review": install(stack, "ask", "steps: {ask: {suspend: {prompt: Go}}}")}
    asset = await stack.submit(clip, {"hooks": hooks})
    await listed(stack, asset_id=asset.id, state="waiting")
    return asset


@scenario
async def published_through_hooks(stack, clip):
    hooks = dict.fromkeys(["after_ingest", "after_publish"], install(stack, "idle", "steps: {a: {pass: 1}}"))
    hooks["before_review"] = install(stack, "scan", "steps: {scan: {call: analyze}}")
    return await stack.settled(await stack.published(clip, {"hooks": hooks}))
