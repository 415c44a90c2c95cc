"""Recordings as assets."""

import asyncio
import json
import signal

import psutil
import pytest

from rushes.client import AsyncClient
from rushes.model.requests import SourceRequest
from rushes.storage.source import Source
from tests.support.histories import texts
from tests.support.manual import arguments, example
from tests.support.processes import gone
from tests.support.servers import refusing_port
from tests.support.stack import eventually, reach, refusal
from tests.support.streams import KEY, PASSPHRASE, playlist, stretches

PROFILE = {"video": {"rungs": [90], "segment_seconds": 2, "passthrough": False}}


async def test_recordings_outlast_their_workers_death(rushes, station, show, tmp_path):
    (tmp_path / "policy.yaml").write_text("heartbeat_seconds: 3")
    (profile := tmp_path / "profile.yaml").write_text(json.dumps(PROFILE))
    rushes.environment |= {
        "RUSHES_ALLOW_NETWORKS": "127.0.0.1/32,::1/128",
        "RUSHES_POLICY": str(tmp_path / "policy.yaml"),
    }
    up = rushes.up("--no-workers")
    rest, first = rushes.start("worker", "--queue", "control", "cpu"), rushes.start("worker", "--queue", "io")

    async with AsyncClient(up.stack["url"], up.stack["token"]) as client:
        start, _ = example("recording.md", "rushes record", STREAM=station.urls["rtmp"]).splitlines()
        started = rushes.json(*arguments(start), "--profile", profile)
        assets = {"rtmp": await client.get(started["id"])}
        assets |= {name: await client.record(station.urls[name], 1800, profile=PROFILE) for name in ("srt", "hls")}

        async def recorded():
            return [(await client.get(asset.id)).progress * 1800 for asset in assets.values()]

        async def beyond(marks):
            return all(now > mark for now, mark in zip(await recorded(), marks, strict=True))

        with station.on_air(show):
            await eventually(lambda: beyond([1.5] * 3))
            before, children = await recorded(), psutil.Process(first.pid).children()
            second = rushes.start("worker", "--queue", "io")
            first.send_signal(signal.SIGKILL)
            await eventually(lambda: all(map(gone, children)), 5)
            await eventually(lambda: beyond([seconds + 3 for seconds in before]))
            assert (await client.get(started["id"])).notice.startswith("Recorded so far: 0:00:")
            for name in ("srt", "hls"):
                await client.stop(assets[name].id)
            _, stop = example("recording.md", "rushes record", ID=started["id"]).splitlines()
            await asyncio.to_thread(rushes.run, *arguments(stop))

        for (name, asset), kept in zip(assets.items(), before, strict=True):
            asset = await reach(client, asset, "in_review")
            runs = await asyncio.to_thread(stretches, asset.preview["hls"], True)
            [summary] = [event.detail for event in await client.events(asset.id) if event.kind == "recorded"]
            assert len(runs[0]) >= (kept - 0.2) * 30, name
            # HLS keeps what was sent meanwhile.
            assert (summary["ending"], summary["gaps"], len(runs)) == ("stopped", name != "hls", 1 + (name != "hls"))
            assert asset.facts.seconds == pytest.approx(summary["seconds"], abs=0.11)

    histories = rushes.run("history", started["id"]).stdout
    assert rushes.json("replay", *(asset.id for asset in assets.values()))["ok"]
    written = [*texts(json.loads(histories)), *(process.log.read_text() for process in (up, rest, first, second))]
    written += [path.read_text(errors="replace") for path in rushes.home.glob("*.db*")]
    assert not [secret for secret in (KEY, PASSPHRASE.split()[0]) for text in written if secret in text]


async def test_a_stream_that_never_comes_is_suspended_and_can_be_retried_elsewhere(stack, show, tmp_path):
    asset = await stack.client.record(f"rtmp://127.0.0.1:{refusing_port()}/live/{KEY}.flv", 1, 0, profile=PROFILE)
    asset = await stack.reach(asset, "suspended")
    assert (asset.error.code, asset.title) == ("source_not_found", asset.id)
    assert "ConnectionRefusedError" in asset.error.message

    async with playlist(show, tmp_path) as url:
        await stack.client.retry(asset.id, SourceRequest(url=url))
        asset = await stack.reach(asset, "in_review")
    assert 1 <= asset.facts.seconds < 1.3
    assert (await stack.client.stop(asset.id)).state == "in_review"


async def test_only_a_recording_can_be_stopped_and_a_signal_does_it_too(stack):
    upload, url = await stack.submit(1), f"rtmp://127.0.0.1:{refusing_port()}/live"
    assert await refusal(stack.client.stop(upload.id)) == "wrong_state"
    assert await refusal(stack.submit(url)) == "source_not_allowed"
    assert await refusal(stack.client.record(url, sha256="0" * 64)) == "invalid_request"
    asset = await stack.client.record(url)
    assert (await stack.client.get(asset.id)).notice == "Waiting for the stream."
    await stack.run(asset).signal("stop")
    assert (await stack.reach(asset, "failed")).error.code == "empty"


async def test_a_cancel_keeps_the_recording_for_a_later_encode(stack, show, tmp_path):
    async with playlist(show, tmp_path) as url:
        (index := tmp_path / "index.m3u8").write_text(index.read_text().replace("#EXT-X-ENDLIST", ""))
        asset = await stack.client.record(url)
        source = Source(stack.service.stores.private, asset.id, 1)
        await eventually(source.received)
        asset = await stack.settled(await stack.client.cancel(asset.id))
    assert (asset.state, asset.source.size) == ("cancelled", await source.received())
    asset = await stack.reach(await stack.client.reencode(asset.id, PROFILE), "in_review")
    assert asset.facts.seconds >= 1
    await stack.client.delete(asset.id)
    assert await source.received() == 0
