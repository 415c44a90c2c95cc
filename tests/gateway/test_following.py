"""The commands that wait, on the stream of progress."""

import asyncio
import gc
import json
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime, timedelta
from unittest.mock import AsyncMock

import pytest

from rushes.client import AsyncClient
from rushes.model.caller import Caller
from rushes.model.errors import Code, RateLimited, RushesError
from rushes.model.state import State
from tests.support.command import invoke
from tests.support.stack import refusal, running_stack
from workers.roles import listen, serve


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running_stack(tmp_path_factory.mktemp("home"), queues=["control", "io"]) as running:
        yield running


@pytest.fixture
def cli(stack):
    environment = {"RUSHES_HOME": str(stack.settings.home), "RUSHES_URL": stack.url, "RUSHES_TOKEN": stack.token}
    return lambda *words, status=0: invoke(*words, "--json", status=status, env=environment)


@asynccontextmanager
async def gateway(stack, listener):
    serving = asyncio.create_task(serve(stack.service, listener.dup(), stop := asyncio.Event()))
    try:
        yield
    finally:
        stop.set()
        await serving


async def test_following_outlasts_a_gateway_that_restarts(stack):
    asset = await stack.submit(1)
    with listen("127.0.0.1", 0) as listener:
        async with AsyncClient(f"http://127.0.0.1:{listener.getsockname()[1]}", stack.token) as client:
            async with gateway(stack, listener):
                assert (await anext(changes := client.follow(asset.id))).state == "uploading"
            await stack.client.cancel(asset.id)
            async with gateway(stack, listener):
                assert [each.state async for each in changes][-1] == "cancelled"


async def test_waiting_outlasts_a_rate_limit_but_not_a_gateway_that_never_answered(stack, cli, monkeypatch):
    asset, refusals = await stack.submit(1), [RateLimited(1)]

    def spend(*_):
        if refusals:
            raise refusals.pop()

    monkeypatch.setattr(stack.service.access, "_spend", spend)
    await cli("status", asset.id, "--wait", "uploading")
    assert not refusals
    refusals.append(RushesError(Code.UNAVAILABLE))
    assert await refusal(stack.client.wait(asset.id, "uploading")) == "unavailable"


async def test_a_follower_of_a_long_recording_seldom_reads_the_catalog(stack, monkeypatch):
    service, since = stack.service, datetime.now(UTC) - timedelta(hours=1)
    asset = (await stack.submit(1)).replace(state=State.INGESTING, state_since=since)
    monkeypatch.setattr(service, "_live", AsyncMock(side_effect=[asset.replace(notice=text) for text in "12"]))
    monkeypatch.setattr(service, "owned", AsyncMock())
    monkeypatch.setattr(service, "catalog", catalog := AsyncMock())
    catalog.assets.version.return_value = asset.version
    async with aclosing(service.follow(Caller(name="a", roles={"admin"}), asset.id)) as changes:
        assert [(await anext(changes)).notice for _ in range(2)] == ["1", "2"]
    assert catalog.assets.version.await_count == 0


async def test_bad_subtitles_in_a_folder_hold_back_only_their_source(cli, tmp_path):
    for name in ("a.mp4", "a.en.srt", "b.mp4"):
        (tmp_path / name).write_text("no cue")
    done = await cli("submit", tmp_path, status=1)
    assert "a.mp4 is left out. The subtitles hold no cue." in done.stderr
    assert [each["title"] for each in json.loads(done.stdout)] == ["b.mp4"]


async def test_garbage_is_collected_after_a_command_that_was_misused(cli):
    await cli("submit", "a.mp4", "b.mp4", "--md5", "0", status=2)
    assert gc.isenabled()
