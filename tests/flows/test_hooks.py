"""Flows in the lifecycle, and the examples as they stand."""

import secrets
import shutil

import pytest
import yaml

from rushes.client import AsyncClient, NewAsset, NewRun
from rushes.model.config import Config
from rushes.model.errors import Code
from rushes.model.flow_run import Value
from rushes.model.flow_work import Order, Place
from rushes.model.function import Subject
from rushes.model.ids import new_id
from rushes.model.policy import Policy
from rushes.model.requests import Changes, SourceRequest, Subtitles
from rushes.model.state import State
from rushes.storage import layout
from tests.support import clips
from tests.support.flows import flow_stack, install, listed, run_when, states
from tests.support.histories import replay
from tests.support.manual import example
from tests.support.stack import eventually, refusal
from tests.support.tools import ffmpeg, need
from workflows.flows.routing import arm_for

SMALL = {"video": {"rungs": [90], "preset": "ultrafast"}}
ASK = "steps: {ask: {suspend: {prompt: Well}}}"
POLICY, CONFIG = map(yaml.safe_load, (example("flows.md", "hooks:"), example("flows.md", "functions:")))


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with flow_stack(tmp_path_factory.mktemp("home"), **CONFIG["functions"]) as running:
        yield running


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return clips.maker(tmp_path_factory.mktemp("tiny"))("tiny.mp4", clips.numbered(30, 0.3), clips.X264)


@pytest.fixture
def submit(stack, tiny, tmp_path):
    """Each asset has bytes of its own, so that none is flagged for another's rejection."""

    async def submit(hooks, review=None, source=None, **request):
        if not source:
            (source := tmp_path / "own.mp4").write_bytes(tiny.read_bytes() + b"\0\0\0\x10free" + secrets.token_bytes(8))
        return await stack.submit(source, {"hooks": hooks, "review": review or {}}, **{"profile": SMALL, **request})

    return submit


async def refused(stack, hooks):
    stack.service.policy = Policy(hooks=hooks)
    reply = await stack.http("POST", "/v1/assets", json={"size": 1})
    assert reply.status == 503
    return reply.body.decode()


async def approve_as(stack, name, asset):
    async with AsyncClient(stack.url, stack.token, name) as person:
        return await person.approve(asset.id, asset.revision)


async def test_a_flow_can_neither_publish_nor_lower_what_the_policy_asks(stack, submit):
    for effect in ("approve: true", "publish: true", "approvers: 1", "review: none", "second_review: false"):
        install(stack, "sly", f"steps: {{a: {{asset: {{{effect}}}}}}}")
        assert "sly:1: steps.a.asset" in await refused(stack, {"before_review": "sly"})
    claims = "{approved: true, state: published, verdicts: {approve: true}, revision: =asset.revision}"
    install(stack, "sly", f"""
steps:
  ask: {{if: "=run.hook == 'before_review'", suspend: {{prompt: Approve, choices: [approve]}}}}
  claim: {{call: probe, with: {{give: {claims}}}}}
  done: {{return: =claim.output}}
""")  # fmt: skip
    install(stack, "lax", "steps: {a: {asset: {profile: fast}}, b: {flow: sly}}")
    lax = Policy.model_validate({"review": {"when": "none", "approvers": 1}})
    stack.service.config = stack.service.config.replace(profile_policies={"fast": lax})
    asset = await submit({"after_ingest": "lax", "before_review": "sly"}, {"approvers": 2})
    run = await listed(stack, asset_id=asset.id, state="waiting")
    revision = (await stack.service.catalog.flow_runs.root_order(run.id)).place.asset.revision
    assert await refusal(stack.client.approve(asset.id, revision)) == Code.WRONG_STATE  # nor does a review pass a flow
    await stack.client.resume_run(run.id, "approve")

    asset = await stack.reach(asset, State.IN_REVIEW)
    assert (asset.approvals, asset.approvals_needed, asset.revision) == ((), 2, revision)
    assert (await stack.client.get_run(run.id)).output["approved"] is True
    assert (await approve_as(stack, "one", asset)).state == State.IN_REVIEW
    assert await stack.public_keys(asset) == []
    await approve_as(stack, "two", asset)
    await stack.reach(asset, State.PUBLISHED)


async def test_a_finding_asks_for_a_second_review_even_where_none_was_needed(stack, submit, make):
    dark = make("dark.mp4", "-f lavfi -i color=black:s=160x90:r=10:d=4", clips.X264)
    hooks = {"before_review": POLICY["hooks"]["before_review"]}
    flagged, unreviewed = await submit(hooks, source=dark), await submit(hooks, {"when": "none"}, source=dark)
    await stack.reach(await submit(hooks, {"when": "none"}), State.PUBLISHED)
    assert (await stack.reach(unreviewed, State.IN_REVIEW)).approvals_needed == 1
    asset = await stack.reach(flagged, State.IN_REVIEW)
    assert (asset.approvals_needed, asset.flag("second_review").reason_code) == (2, "quality")
    assert "black" in [finding.kind for finding in (await stack.client.findings(asset.id)).findings]
    await stack.client.reject(asset.id, asset.revision, "dark")
    assert (await stack.client.reopen(asset.id)).approvals_needed == 2
    assert (await approve_as(stack, "one", asset)).state == State.IN_REVIEW


async def test_the_trial_gives_one_asset_in_five_another_profile_and_keeps_its_trim(stack, submit, monkeypatch):
    ids = [f"{n:025x}" for n in range(1, 40)]
    arms = {arm_for({"usual": 80, "candidate": 20}, f"encoder-trial/trial/{each}"): each for each in ids}
    for arm, preset in (("usual", "ultrafast"), ("candidate", "medium")):
        monkeypatch.setattr("rushes.gateway.creation.new_id", lambda _, arm=arm: arms[arm])
        asset = await submit({"after_ingest": "encoder-trial"}, profile=SMALL | {"trim": {"end": 0.2}})
        asset = await stack.reach(asset, State.IN_REVIEW)
        assert (await listed(stack, asset_id=asset.id)).output == arm
        assert (await stack.service.catalog.assets.job(asset.id)).profile.video.preset == preset
        assert asset.facts.seconds == pytest.approx(0.2, abs=0.01)
        assert asset.facts.rungs == (("90p",) if arm == "usual" else ("180p",))


async def test_harmful_content_is_held_and_put_to_the_safety_team(stack, submit):
    harmful, poor = [await submit({"on_reject": POLICY["hooks"]["on_reject"]}) for _ in range(2)]
    for asset, code in ((harmful, "violence"), (poor, "quality")):
        asset = await stack.reach(asset, State.IN_REVIEW)
        await stack.client.reject(asset.id, asset.revision, "no", code)
    run = await listed(stack, asset_id=harmful.id, state="waiting")
    held = await stack.settled(harmful)
    assert (held.hold.actor, held.hold.reason) == ("flow harmful-content", "Rejected for violence")
    assert await refusal(stack.client.delete(harmful.id)) == Code.ON_HOLD
    await stack.client.resume_run(run.id, "report")
    assert (await stack.client.wait_for_run(run.id)).output["sha256"] == held.source.sha256
    assert len([run async for run in stack.client.runs(asset_id=harmful.id)]) == 1  # though the hold tidied it again
    assert set(states(await listed(stack, asset_id=poor.id, state="succeeded")).values()) == {"skipped"}


async def test_a_function_in_javascript_rejects_spam_before_it_is_encoded(stack, submit):
    need(shutil.which("node"), "Node.js")
    asset = await stack.reach(await submit({"after_ingest": "title-check"}, title="FREE MONEY"), State.REJECTED)
    assert (asset.decision.actor, asset.decision.reason) == ("flow title-check", "The title has free money")
    assert (asset.revision, asset.facts) == (None, None)
    assert (await listed(stack, asset_id=asset.id)).steps[0].log == ("1 of 2 phrases",)
    await stack.client.reopen(asset.id)
    await stack.reach(asset, State.IN_REVIEW)


async def test_a_rejection_before_review_quarantines_and_can_be_overruled(stack, submit):
    text = "steps: {a: {asset: {reject: Too short, findings: [{kind: short, message: =asset.facts.codec}]}}}"
    asset = await submit({"before_review": install(stack, "strict", text)}, {"when": "none"})
    asset = await stack.settled(await stack.reach(asset, State.REJECTED))
    assert await stack.service.stores.private.list(f"quarantine/{asset.id}/{asset.revision}")
    assert [each.message for each in (await stack.client.findings(asset.id)).findings] == ["h264"]
    await stack.client.reopen(asset.id)
    await stack.client.approve(asset.id, asset.revision)
    await stack.reach(asset, State.PUBLISHED)


async def test_a_failing_flow_suspends_its_asset_until_it_succeeds(stack, submit, tmp_path):
    text = "steps: {a: {call: probe, with: {fail: undecodable}}}"
    hooks = {
        "before_review": install(stack, "shaky", text),
        "on_failure": install(stack, "tell", "steps: {a: {return: =asset.error.code}}"),
    }
    webhook = await stack.service.catalog.webhooks.add("default", stack.url)
    asset = await stack.reach(await submit(hooks, {"when": "none"}), State.SUSPENDED)
    run = await listed(stack, asset_id=asset.id, flow="shaky")
    assert (asset.error.code, asset.error.log) == (Code.FLOW_FAILED, ("probing",))
    assert "a: It was told to." in asset.error.message
    assert (await listed(stack, asset_id=asset.id, flow="tell", state="succeeded")).output == "flow_failed"

    install(stack, "shaky", ASK)
    await stack.client.retry(asset.id)  # with the job's own copy
    await run_when(stack, run, lambda run: (run.state, run.attempt) == ("failed", 2))
    assert (await stack.reach(asset, State.SUSPENDED)).rendition_bytes == asset.rendition_bytes > 0
    mended = await run_when(stack, await stack.client.rerun(run.id, latest=True), lambda run: run.notice)
    assert f"rushes flow resume {mended.id}" in (await stack.client.get(asset.id)).notice
    await stack.client.cancel_run(mended.id)

    async def suspended():
        return (await stack.client.get(asset.id)).state == State.SUSPENDED

    await eventually(suspended)
    await stack.client.rerun(mended.id)
    await run_when(stack, mended, lambda run: run.state == "waiting")
    await stack.client.resume_run(mended.id)
    await stack.reach(asset, State.PUBLISHED)
    assert {"flow_failed", "flow_waiting", "flow_cancelled", "flow_succeeded"} <= set(await stack.kinds(asset))
    told = (each.payload for each in (await stack.client.deliveries(webhook.id)).deliveries)
    assert {(each["type"], each["flow"]["run"]) for each in told if "flow" in each} == {
        ("asset.flow_failed", run.id),
        ("asset.flow_waiting", mended.id),
    }
    await stack.client.delete_webhook(webhook.id)
    await replay(stack.run(asset))


async def test_an_error_routed_to_fail_fails_the_asset_and_a_stuck_flow_shows_and_stops(stack, submit):
    install(stack, "harsh", "steps: {a: {call: probe, with: {fail: undecodable}, errors: {undecodable: fail}}}")
    hooks = {"after_ingest": install(stack, "via", "steps: {a: {flow: harsh}}"), "on_failure": "encoder-trial"}
    assert "too late" in await refused(stack, hooks)
    asset = await stack.reach(await submit(hooks | {"on_failure": install(stack, "ask", ASK)}), State.FAILED)
    assert asset.error.code == Code.FLOW_ABORTED
    assert (await listed(stack, asset_id=asset.id, state="waiting")).hook == "on_failure"

    asset = await submit({"after_ingest": install(stack, "stuck", "steps: {a: {call: unserved}}")})
    run = await run_when(stack, await listed(stack, asset_id=asset.id), lambda run: run.notice)
    assert "No worker serves the fn-unserved@1 queue" in (await stack.client.get(asset.id)).notice
    await stack.client.cancel(asset.id)
    assert (await stack.client.wait_for_run(run.id)).state == "cancelled"


async def test_a_flow_after_publishing_holds_nothing_up_and_is_erased_with_its_asset(stack, submit):
    text = f"steps: {{a: {{pass: [=asset.outputs.hls, {'x' * 5000}]}}, ask: {{needs: a, suspend: {{prompt: Well}}}}}}"
    asset = await submit({"after_publish": install(stack, "later", text)}, {"when": "none"})
    run = await listed(stack, asset_id=asset.id, state="waiting")
    assert (await stack.client.get_step(run.id, "a")).output[0].endswith("/master.m3u8")
    alone = await stack.client.start_flow(
        NewRun(flow="a", files={"a": "steps: {a: {asset: {reject: no}}}"}, asset_id=asset.id)
    )
    assert (await stack.client.wait_for_run(alone.id)).verdicts.reject == "no"
    assert (await stack.settled(asset)).state == State.PUBLISHED
    await stack.client.delete(asset.id)

    async def stopped():
        return (await stack.temporal.get_workflow_handle(run.id).describe()).close_time

    await eventually(stopped)
    assert [run async for run in stack.client.runs(asset_id=asset.id)] == []
    assert await stack.service.stores.private.list(f"assets/{asset.id}") == []


async def test_findings_outlast_the_same_file_sent_again(stack, submit, tiny):
    install(stack, "noting", "steps: {a: {asset: {findings: [{kind: =run.hook}]}}}")
    hooks = {"after_ingest": "noting", "before_review": install(stack, "too", "steps: {a: {flow: noting}}")}
    asset = await stack.reach(await submit(hooks, {"expire_seconds": 0.01}, source=tiny), State.SUSPENDED)
    await stack.client.retry(asset.id, SourceRequest(size=tiny.stat().st_size))
    await stack.client.upload(asset.id, tiny)
    assert (await stack.reach(asset, State.SUSPENDED)).revision == asset.revision
    assert {each.kind for each in (await stack.client.findings(asset.id)).findings} == set(hooks)


async def test_a_step_that_is_now_skipped_leaves_no_findings(stack, submit):
    install(stack, "picky", """
steps:
  always: {asset: {findings: [{kind: =run.hook}]}}
  early: {if: "=run.hook == 'after_ingest'", call: probe, with: {note: early}}
  first: {if: "=asset.title == 'first' && run.hook == 'before_review'", foreach: [1], call: probe, with: {note: first}}
""")  # fmt: skip

    async def kinds():
        await stack.reach(asset, State.IN_REVIEW)
        return {each.kind for each in (await stack.client.findings(asset.id)).findings}

    asset = await submit({"after_ingest": "picky", "before_review": "picky"}, title="first")
    assert await kinds() == {"before_review", "early", "first"}
    await stack.client.update(asset.id, Changes(title="second"))
    await stack.client.replace_poster(asset.id, b"\xff\xd8\xff and so on")
    assert await kinds() == {"before_review", "early"}


async def test_a_profile_that_a_flow_has_yet_to_choose_keeps_its_watermark(stack, submit):
    (folder := stack.settings.profiles_folder).mkdir(exist_ok=True)
    ffmpeg("-f", "lavfi", "-i", "color=red:s=16x16", "-frames:v", "1", folder / "mark.png")
    (folder / "marked.yaml").write_text("{video: {rungs: [64]}, watermark: {image: mark.png}}")
    text = "steps: {ask: {suspend: {prompt: Well}}, b: {needs: ask, asset: {profile: marked}}}"
    asset = await submit({"after_ingest": install(stack, "marking", text)})
    run = await listed(stack, asset_id=asset.id, state="waiting")
    await stack.settled(await stack.client.cancel(asset.id))
    await stack.client.replace_caption(asset.id, Subtitles(text="1\n00:00:00,000 --> 00:00:00,200\nHi\n"))
    await stack.client.resume_run((await run_when(stack, run, lambda run: run.state == "waiting")).id)
    assert (await stack.reach(asset, State.IN_REVIEW)).facts.rungs == ("64p",)


async def test_a_function_reads_a_rejected_asset_whose_sweep_is_half_done(stack, submit):
    asset = await stack.reach(await submit({}, profile={}), State.IN_REVIEW)
    await stack.client.hold(asset.id, "which stops the sweep")
    await stack.settled(await stack.client.reject(asset.id, asset.revision, "no"))
    store = stack.service.stores.private
    await store.delete([each.key for each in await store.list(layout.work(asset.id)) if each.key.endswith(".m4s")])
    assert (await stack.client.call("analyze", asset_id=asset.id)).output["seconds"] == asset.facts.seconds


async def test_what_flows_and_functions_store_counts_against_the_quota(stack, monkeypatch):
    async with AsyncClient(stack.url, await stack.key("admin", tenant="counted")) as client:

        async def used():
            return (await client.usage()).stored_bytes

        async def stored(*folders):
            return sum([each.size for folder in folders for each in await stack.service.stores.private.list(folder)])

        text = "inputs: {text: {type: string}}\nsteps: {a: {call: probe, with: {give: =input.text}}}"
        large = NewRun(flow=install(stack, "echo", text))
        large = large.replace(input={"text": "x" * 10_000})
        stack.service.policy = Policy()
        alone = await client.wait_for_run((await client.start_flow(large)).id)
        own = await stored(layout.flow_run(alone.id, None))
        assert await used() == own > 20_000

        asset = await client.create(NewAsset(size=1))
        await client.wait_for_run((await client.start_flow(large.replace(asset_id=asset.id))).id)
        assert await used() == 1 + 2 * own
        await stack.service.stores.private.put(f"{layout.function_files(asset.id, 1)}/made.txt", b"x" * 500)
        await client.call("probe", {"note": "seen"}, asset.id)
        assert await used() == 1 + own + await stored(layout.asset(asset.id)) > 1 + 2 * own + 500

        monkeypatch.setattr(stack.service, "config", Config(tenants={"counted": {"quota": own + 1}}))
        assert await refusal(client.start_flow(large)) == Code.QUOTA_EXCEEDED
        assert await refusal(client.call("probe", asset_id=asset.id)) == Code.QUOTA_EXCEEDED
        await client.delete(asset.id)
        assert await used() == own
        await client.delete_run(alone.id)
        assert await used() == 0


async def test_nothing_is_told_of_a_lost_run_whose_asset_is_deleted(stack):
    asset, catalog = await stack.submit(1), stack.service.catalog
    await stack.client.delete(asset.id)
    # As if it began during the erasure. No workflow has its id.
    place = Place(run_id=new_id(), root_id="", path="a", tenant=asset.tenant, asset=Subject(id=asset.id))
    run = await catalog.flow_runs.open(Order(place=place, flow="a", input=Value()), "1", "gone")
    webhook, trail = await catalog.webhooks.add(asset.tenant, stack.url), await stack.kinds(asset)
    assert (await stack.service.flow_runs.live(run)).state == "failed"
    assert (await stack.client.deliveries(webhook.id)).deliveries == []
    assert await stack.kinds(asset) == trail
    await catalog.webhooks.remove(webhook.id)
