import time

import pytest

from rushes.client import AsyncClient, transport
from rushes.model.config import Config
from rushes.model.errors import Code, RushesError
from rushes.model.requests import Changes, NewAsset
from rushes.settings import load_settings
from tests.support.fleet import host, queued
from tests.support.stack import eventually, refusal
from workers.queues import check_queues


async def test_a_full_backlog_answers_429_to_that_tenant_and_priority_alone(stack, short, monkeypatch):
    monkeypatch.setattr(stack.settings, "backlog_limit", 2)
    monkeypatch.setattr(transport, "_TRIES", 1)
    request, again = NewAsset(size=1), "sent before the backlog filled"
    earlier = await stack.client.create(request, again)
    waiting = [await stack.submit(short) for _ in range(2)]
    await eventually(lambda: queued(stack, waiting))

    reply = await stack.http("POST", "/v1/assets", json={"size": 1})
    assert (reply.status, reply.headers["Retry-After"]) == (429, "10")
    assert await refusal(stack.client.create(request)) == Code.BACKLOG_FULL
    assert (await stack.client.create(request, again)).id == earlier.id
    await stack.client.create(request.replace(priority=2))
    async with AsyncClient(stack.url, await stack.key("submit", tenant="other")) as other:
        await other.create(request)
    for asset in waiting:
        await stack.client.cancel(asset.id)
    await stack.client.create(request)


async def test_rungs_that_were_put_off_do_not_fill_the_backlog(stack, chunks, short, monkeypatch):
    profile = {"pool": "full", "video": {"rungs": [{"size": 180, "optional": True}, 90], "passthrough": False}}
    chunks.hold = lambda attempt: attempt.priority == 5
    async with host(stack, "full", ["pool-full"]):
        asset = await stack.in_review(short, {"publish": {"first_rungs": 90}}, profile=profile, priority=1)
        await stack.client.approve(asset.id, asset.revision)
        await eventually(lambda: chunks.that(priority=5))
        monkeypatch.setattr(stack.settings, "backlog_limit", 1)
        assert (await stack.http("POST", "/v1/assets", json={"size": 1, "priority": 1})).status == 201


async def test_a_queues_rate_holds_over_all_its_workers(stack, short):
    profile = {"video": {"rungs": [90], "segment_seconds": 1, "chunk_seconds": 1}, "pool": "paced"}
    limited = {"queues": ["pool-paced"], "queue_rates": {"pool-paced": 2}, "slots": 4}
    async with host(stack, "first", **limited), host(stack, "second", **limited):
        began = time.monotonic()
        await stack.in_review(short, profile=profile)
        # Seven tasks. A second's worth may start together, and as many again were allowed before the rate was known.
        assert time.monotonic() - began > (7 - 4) / 2


async def test_a_tenant_uses_only_the_pools_that_it_was_given(stack, monkeypatch):
    monkeypatch.setattr(stack.service, "config", Config(tenants={"default": {"pools": ["studio"]}}))
    await stack.submit(1, profile={"pool": "studio"})
    assert await refusal(stack.submit(1, profile={"pool": "reserved"})) == Code.FORBIDDEN


@pytest.mark.parametrize("rates", ["cpu", "cpu=0", "cpu=fast"])
def test_a_rate_that_makes_no_sense_is_named(monkeypatch, rates):
    monkeypatch.setenv("RUSHES_QUEUE_RATES", f"io=5, {rates}")
    with pytest.raises(RushesError, match=r"queue_rates\.cpu"):
        load_settings()


@pytest.mark.parametrize("queue", ["cpus", "pool-", "pool-Studio", "cpu@1a2b"])
def test_a_mistyped_queue_is_refused(queue):
    with pytest.raises(RushesError, match="There is no queue"):
        check_queues(["pool-studio", queue])


async def test_a_tenant_cannot_ask_for_a_better_priority_than_it_was_given(stack, monkeypatch):
    monkeypatch.setattr(stack.service, "config", Config(tenants={"default": {"best_priority": 2}}))
    asset = await stack.submit(1, priority=2)
    assert await refusal(stack.submit(1, priority=1)) == Code.FORBIDDEN
    assert await refusal(stack.submit(1, profile={"video": {"rungs": [{"size": 90, "priority": 1}]}})) == Code.FORBIDDEN
    assert await refusal(stack.client.update(asset.id, Changes(priority=1))) == Code.FORBIDDEN
