import asyncio
import json
import secrets
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from rushes.client import AsyncClient, NewAsset
from rushes.model.config import Config
from rushes.model.policy import Policy
from rushes.model.profile import Profile
from rushes.storage import layout, revisions
from rushes.storage.edition import Edition
from rushes.storage.source import Source
from tests.support import judge
from tests.support.command import invoke
from tests.support.servers import web_server
from tests.support.stack import eventually, refusal

SMALL = {"video": {"rungs": [90]}, "reuse": True}
PICTURE = b"\xff\xd8\xff and so on"


@pytest.fixture
def own_clip(clip, tmp_path):
    """The clip under a hash that no other test has."""
    (path := tmp_path / "own.mp4").write_bytes(clip.read_bytes() + b"\0\0\0\x10free" + secrets.token_bytes(8))
    return path


@pytest.fixture
def cli(stack):
    async def run(*words, status=0):
        environment = {"RUSHES_HOME": str(stack.settings.home), "RUSHES_URL": stack.url, "RUSHES_TOKEN": stack.token}
        return json.loads((await invoke(*words, "--json", status=status, env=environment)).stdout)

    return run


async def frames(url):
    return await asyncio.to_thread(judge.frame_numbers, url)


async def happened(stack, asset, kind, count=1):
    async def check():
        return (await stack.kinds(asset)).count(kind) >= count

    await eventually(check)


def test_a_tenants_policy_goes_before_a_profiles_field_by_field():
    config = Config(
        profile_policies={"music": {"review": {"when": "none", "approvers": 3}}},
        tenants={"acme": {"policy": {"review": {"when": "before"}}, "profile_policies": {"news": {"attempts": 2}}}},
    )
    base = Policy(review={"expire_seconds": 5})
    assert config.policy(base, "other", "music").review.when == "none"
    assert config.policy(base, "other", "news") == base
    review = config.policy(base, "acme", "music").review
    assert (review.when, review.approvers, review.expire_seconds) == ("before", 3, 5)
    assert config.policy(base, "acme", "news").attempts == 2


async def test_approvers_must_be_distinct_and_a_slow_review_is_escalated(stack, clip):
    told = []

    async def receiver(request):
        told.append((await request.json())["type"])
        return web.Response()

    async with web_server(receiver) as url:
        hook = await stack.client.create_webhook(url)
        policy = {"review": {"approvers": 3, "escalate_seconds": 0.2, "remind_seconds": 1}}
        asset = await stack.in_review(clip, policy, profile=SMALL)
        await eventually(lambda: {"asset.review_escalated", "asset.review_reminder"} <= set(told))
        await stack.client.delete_webhook(hook.id)
    for _ in range(2):
        await stack.run(asset).signal("approve", {"revision": asset.revision})
    await happened(stack, asset, "decision_ignored")
    async with (
        AsyncClient(stack.url, stack.token, "Ann") as ann,
        AsyncClient(stack.url, await stack.key("review", "delegate"), "ann") as ann_again,
    ):
        waiting = await ann.approve(asset.id, asset.revision)
        assert await refusal(ann_again.approve(asset.id, asset.revision)) == "already_approved"
    assert (waiting.state, len(waiting.approvals), waiting.approvals_needed) == ("in_review", 2, 3)
    assert waiting.escalated and await stack.public_keys(asset) == []
    await stack.client.approve(asset.id, asset.revision)
    assert (await stack.kinds(await stack.reach(asset, "published"))).count("escalation") == 1


async def test_review_of_a_proxy_then_the_first_rungs_then_all(stack, own_clip):
    policy = {"review": {"when": "before"}, "publish": {"first_rungs": 120}}
    video = {"rungs": [180, 120, 90], "preset": "veryfast", "shared_analysis": True}  # a proxy can have neither
    proxy = await stack.in_review(own_clip, policy, profile={"video": video})
    assert (proxy.stage, proxy.facts.rungs) == ("proxy", ("90p",))
    assert await frames(proxy.preview["hls"]) == list(range(60))
    await stack.client.approve(proxy.id, proxy.revision)
    served = {}

    async def whole():
        asset = await stack.client.get(proxy.id)
        if asset.live_revision:
            served[asset.live_revision] = (await stack.http("GET", asset.outputs["hls"])).body.count(b"STREAM-INF")
        return asset.state == "published" and asset.stage == "full" and asset

    assert await frames((await eventually(whole)).outputs["hls"]) == list(range(60))
    assert list(served.values())[-1] == 3 and proxy.revision not in served
    first = await revisions.load(stack.service.stores.private, proxy.id, next(iter(served)))
    assert {name.partition("/")[0] for name in first.files if "0p/" in name} == {"120p", "90p"}
    kinds = await stack.kinds(proxy)
    assert (kinds.count("decision"), kinds.count("approval_inherited")) == (1, 2)


async def test_a_rejected_file_is_flagged_even_with_no_review_and_can_be_reopened(stack, own_clip, cli):
    async with AsyncClient(stack.url, await stack.key("submit")) as submitter:
        assert await refusal(submitter.create(NewAsset(size=1, review="none"))) == "forbidden"
    first = await stack.in_review(own_clip, profile=SMALL)
    assert await refusal(stack.client.reject(first.id, first.revision, "", "typo")) == "invalid_request"
    assert "rights" in (await cli("policy", first.id))["review"]["reason_codes"]
    await cli("reject", first.id, "--reason", "Not ours", "--reason-code", "rights")
    await stack.settled(first)

    [flag] = (await stack.in_review(own_clip, profile=SMALL, review="none")).flags
    assert (flag.kind, flag.asset_id, flag.reason_code) == ("same_as_rejected", first.id, "rights")

    again = await cli("reopen", first.id)
    assert (again["state"], again["revision"], again["decision"]) == ("in_review", first.revision, None)
    await stack.client.approve(first.id, first.revision)
    assert await frames((await stack.reach(first, "published")).outputs["hls"]) == list(range(60))
    await stack.settled(first)
    assert await stack.service.stores.private.list(layout.quarantined(first.id)) == []
    unseen = await stack.reach(await stack.submit(own_clip, profile=SMALL, review="none"), "published")
    assert (unseen.decision.actor, unseen.flags) == ("policy", ())


async def test_a_reported_asset_serves_until_it_is_rejected_and_no_policy_brings_it_back(stack, own_clip, cli):
    live = await stack.reach(await stack.submit(own_clip, profile=SMALL, review="none"), "published")
    assert await refusal(stack.client.reopen(live.id)) == "wrong_state"
    await stack.client.report(live.id)
    [flag] = (await cli("report", live.id, "--reason", "Rude", "--reason-code", "hate"))["flags"]
    assert (flag["count"], flag["message"]) == (2, "Rude")
    assert (await stack.client.reopen(live.id)).state == "in_review"
    assert (await stack.http("GET", live.outputs["hls"])).status == 200
    await stack.client.reject(live.id, live.revision, "Rude")
    assert (await stack.settled(live)).live_revision is None
    assert await stack.public_keys(live) == []
    assert (await stack.http("GET", live.preview["hls"])).status == 404  # any key could get this link
    await stack.client.reencode(live.id, Profile(**SMALL))
    await stack.reach(live, "in_review")


async def test_a_hold_blocks_delete_and_retention_until_it_is_lifted(stack, own_clip, cli):
    private = stack.service.stores.private
    policy = {"retention": {"quarantine_seconds": 0.3, "source_seconds": 0.3}}
    asset = await stack.in_review(own_clip, policy, profile=SMALL)
    assert (await cli("hold", asset.id, "--reason", "Case 7"))["hold"]["reason"] == "Case 7"
    before = set(await private.list(layout.asset(asset.id)))
    await stack.client.reject(asset.id, asset.revision, "no")
    await asyncio.sleep(0.4)
    await stack.client.hold(asset.id)  # tidies again, now that the rule is due
    await stack.settled(asset)
    assert await refusal(stack.client.delete(asset.id)) == "on_hold"
    assert before <= set(await private.list(layout.asset(asset.id)))
    assert await private.list(layout.quarantined(asset.id))

    await cli("hold", asset.id, "--lift")
    assert (await stack.settled(asset)).revision is None
    assert await private.list(layout.quarantined(asset.id)) == await private.list(layout.work(asset.id)) == []
    assert await private.list(layout.sources(asset.id))  # it was never published

    await stack.client.reopen(asset.id)
    await stack.client.approve(asset.id, (await stack.reach(asset, "in_review")).revision)
    await happened(stack, asset, "retention", 2)
    live = await stack.settled(asset)
    assert live.source_erased and await private.list(layout.sources(asset.id)) == []
    assert await frames(live.outputs["hls"]) == list(range(60))
    assert await refusal(stack.client.reencode(asset.id, "default")) == "wrong_state"


async def test_nothing_is_public_before_its_release_time_or_during_a_pause(stack, clip, cli, monkeypatch):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    policy = {"retention": {"withdrawn_seconds": 0.01}}
    asset = await stack.in_review(clip, policy, profile=SMALL, release_at=tomorrow)
    await stack.client.approve(asset.id, asset.revision)
    assert "will be published at" in (await stack.client.get(asset.id)).notice
    await cli("pause", "--all-tenants")
    assert (await cli("pause", "--reason", "Incident"))["tenant"]["reason"] == "Incident"
    soon = datetime.now(UTC) + timedelta(seconds=0.5)
    await cli("schedule", asset.id, soon.isoformat())
    await happened(stack, asset, "paused")
    assert (await stack.client.events(asset.id))[-1].at >= soon - timedelta(milliseconds=1)
    assert (await cli("resume"))["paused"]  # the operator's pause is not a tenant's to end
    await asyncio.sleep(0.6)
    assert "paused" in (await stack.client.get(asset.id)).notice
    assert await stack.public_keys(asset) == []
    copy_to = Edition.copy_to

    async def paused_meanwhile(*arguments):
        await copy_to(*arguments)
        await stack.client.pause()

    with monkeypatch.context() as patch:
        patch.setattr(Edition, "copy_to", paused_meanwhile)
        await cli("resume", "--all-tenants")
        await happened(stack, asset, "paused", 2)
    assert await stack.public_keys(asset) == []
    await stack.client.resume()
    await stack.reach(asset, "published")

    await stack.client.withdraw(asset.id)
    await happened(stack, asset, "retention")
    await stack.settled(asset)
    assert await stack.service.stores.private.list(layout.work(asset.id)) == []


async def test_a_hold_keeps_the_bytes_of_an_expired_upload(stack):
    asset = await stack.submit(10, {"upload_seconds": 1})
    await stack.client.hold(asset.id)
    await stack.http("PATCH", f"/v1/assets/{asset.id}/source", data=b"half", headers={"Upload-Offset": "0"})
    assert (await stack.reach(asset, "suspended")).error.code == "upload_expired"
    assert await Source(stack.service.stores.private, asset.id, 1).received() == 4


async def test_submit_waits_as_status_does(clip, cli):
    asset = await cli("submit", clip, "--profile", "music", "--wait", "in_review")
    assert asset["state"] == (await cli("status", asset["id"], "--wait", "transcoding"))["state"] == "in_review"
    assert (await cli("submit", clip, "--md5", "0" * 32, "--wait", "in_review", status=1))["state"] == "suspended"


async def test_no_edit_or_cancel_gets_around_the_review_of_a_report(stack, own_clip):
    live = await stack.published(own_clip, profile=SMALL)
    await stack.client.report(live.id)
    await stack.client.reopen(live.id)
    assert await refusal(stack.client.cancel(live.id)) == "wrong_state"
    await stack.client.reencode(live.id, Profile(trim={"start": 100}))  # which fails
    await happened(stack, live, "reopen", 2)
    await stack.client.replace_poster(live.id, PICTURE)
    await stack.client.cancel(live.id)
    await happened(stack, live, "reopen", 3)
    assert (await stack.reach(live, "in_review")).revision == live.revision

    await stack.client.replace_poster(live.id, PICTURE)
    await stack.client.reject(live.id, (await stack.reach(live, "in_review")).revision, "Rude")
    assert (await stack.settled(live)).live_revision is None
    assert await stack.public_keys(live) == []


async def test_a_correction_takes_the_reported_revision_down_with_its_links(stack, own_clip):
    old = await stack.published(own_clip, profile=SMALL)
    await stack.client.report(old.id)
    await stack.client.replace_poster(old.id, PICTURE)
    await stack.client.approve(old.id, (await stack.reach(old, "in_review")).revision)
    new = await stack.settled(old)
    assert (new.state, new.flags) == ("published", ())
    for url in (old.outputs["download"], old.preview["download"]):
        assert (await stack.http("GET", url)).status == 404
    assert (await stack.http("GET", new.outputs["download"])).status == 200


async def test_renditions_that_are_the_only_copy_outlast_a_cancel(stack, own_clip):
    live = await stack.published(own_clip, {"retention": {"source_seconds": 0.001}}, profile=SMALL)
    await happened(stack, live, "retention")
    await stack.client.withdraw(live.id)
    await stack.client.reopen(live.id)
    await stack.client.cancel(live.id)
    assert (await stack.settled(live)).source_erased
    await stack.client.reopen(live.id)
    await stack.client.approve(live.id, live.revision)
    assert await frames((await stack.reach(live, "published")).outputs["hls"]) == list(range(60))
