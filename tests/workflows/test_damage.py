"""Stored segments that change or vanish."""

import asyncio

from rushes.media import finishing
from rushes.storage import layout
from tests.support import judge


def segment(stack, asset_id):
    [path] = stack.service.stores.private.path(layout.work(asset_id)).rglob("180p/1.m4s")
    return path


async def test_damage_does_not_pass_into_the_download(stack, clip, monkeypatch):
    make, encoded, damaged = finishing.finish, asyncio.Event(), asyncio.get_running_loop().create_future()

    async def late(*arguments):
        encoded.set()
        await damaged
        return await make(*arguments)

    monkeypatch.setattr(finishing, "finish", late)
    asset = await stack.submit(clip)
    await encoded.wait()
    path = segment(stack, asset.id)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    damaged.set_result(None)
    assert (await stack.reach(asset, "suspended")).error.code == "damaged_object"
    await stack.client.retry(asset.id)
    asset = await stack.reach(asset, "in_review")
    await stack.client.approve(asset.id, asset.revision)
    asset = await stack.reach(asset, "published")
    assert await asyncio.to_thread(judge.frame_numbers, asset.outputs["download"]) == list(range(60))


async def test_a_damaged_revision_can_be_rejected_and_is_made_again_when_reopened(stack, clip):
    asset = await stack.in_review(clip)
    path = segment(stack, asset.id)
    path.write_bytes(b"?")
    path.with_name("init.mp4").unlink()
    await stack.client.reject(asset.id, asset.revision, "It does not play.")
    await stack.settled(asset)
    await stack.client.reopen(asset.id)
    assert (await stack.reach(asset, "suspended")).error.code == "damaged_object"
    await stack.client.retry(asset.id)
    assert (await stack.reach(asset, "in_review")).revision != asset.revision
