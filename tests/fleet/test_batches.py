"""A long title's child workflows, through a change of release."""

import asyncio

from temporalio import workflow

from tests.fleet.test_upgrades import release, stack  # noqa: F401
from tests.support import judge
from tests.support.fleet import ONE_SECOND_CHUNKS
from tests.support.stack import eventually
from workflows import window
from workflows.encoding import Encoding


async def test_a_batch_that_cannot_be_replayed_is_started_again(stack, chunks, short, monkeypatch):  # noqa: F811
    async def run_later(self, items, *rest):
        if workflow.info().parent:  # so that the asset's own run still replays
            await workflow.sleep(0.001)
        return await run(self, items, *rest)

    run = Encoding.run
    monkeypatch.setattr(window, "BATCH", 2)
    chunks.hold = lambda attempt: attempt.index == 3
    async with release(stack, later=False):
        asset = await stack.submit(short, profile=ONE_SECOND_CHUNKS)
        await eventually(lambda: chunks.that(index=3))
    monkeypatch.setattr(Encoding, "run", run_later)
    async with release(stack, later=False):
        chunks.release()
        asset = await stack.reach(asset, "in_review")
    assert await asyncio.to_thread(judge.frame_numbers, asset.preview["hls"]) == list(range(40))
