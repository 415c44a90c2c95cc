import asyncio
import hashlib
from datetime import timedelta

import pytest
from temporalio.client import WorkflowFailureError

from rushes.model.errors import Code, RushesError
from rushes.model.requests import SourceRequest
from tests.support.servers import Origin, web_server
from tests.support.stack import eventually


@pytest.fixture
async def origin(clip):
    origin = Origin(clip.read_bytes())
    origin.sha256 = hashlib.sha256(origin.body).hexdigest()
    async with web_server(origin) as url:
        origin.url = f"{url}/My%20clip.mp4?signature=s3cret"
        yield origin


async def test_a_url_is_fetched_and_stays_out_of_the_history(stack, origin):
    md5 = hashlib.md5(origin.body).hexdigest()
    asset = await stack.in_review(origin.url, sha256=origin.sha256.upper(), md5=md5)
    assert (asset.title, asset.source.sha256) == ("My clip.mp4", origin.sha256)
    history = await stack.run(asset).fetch_history()
    assert not any(b"s3cret" in event.SerializeToString() for event in history.events)


@pytest.mark.parametrize(("name", "length"), [("sha256", 64), ("md5", 32)])
async def test_a_wrong_checksum_fetches_again_then_suspends(stack, origin, name, length):
    asset = await stack.reach(await stack.submit(origin.url, **{name: "0" * length}), "suspended")
    assert asset.error.code == Code.CHECKSUM_MISMATCH
    assert hashlib.new(name, origin.body).hexdigest() in asset.error.message
    assert origin.offsets == [0, 0]

    await stack.client.retry(asset.id, SourceRequest(sha256=origin.sha256))
    await stack.reach(asset, "in_review")
    assert origin.offsets == [0, 0]


async def test_a_copy_damaged_on_the_way_is_cured_by_the_second_fetch(stack, origin):
    copies = [Origin(bytes(len(origin.body))), origin]
    async with web_server(lambda request: copies.pop(0)(request)) as url:
        asset = await stack.in_review(url, sha256=origin.sha256)
    assert "refetch" in await stack.kinds(asset)


async def test_a_404_suspends_and_retry_takes_a_new_url(stack, origin):
    origin.status = 404
    asset = await stack.reach(await stack.submit(origin.url), "suspended")
    assert (asset.error.code, len(origin.offsets)) == (Code.SOURCE_NOT_FOUND, 1)
    async with web_server(Origin(origin.body)) as other:
        await stack.client.retry(asset.id, SourceRequest(url=other))
        assert (await stack.reach(asset, "in_review")).error is None


async def test_a_new_url_carries_on_a_download_that_broke_off(stack, origin):
    origin.break_after, origin.on_break = [5000], lambda: setattr(origin, "status", 403)
    asset = await stack.reach(await stack.submit(origin.url, sha256=origin.sha256), "suspended")
    async with web_server(mirror := Origin(origin.body)) as other:
        await stack.client.retry(asset.id, SourceRequest(url=other))
        await stack.reach(asset, "in_review")
    assert mirror.offsets == [5000]


async def test_a_file_that_is_no_media_fails_at_once(stack, origin):
    origin.body = b"<html>Please sign in</html>"
    asset = await stack.reach(await stack.submit(origin.url), "failed")
    assert (asset.error.code, len(origin.offsets)) == (Code.NOT_MEDIA, 1)
    with pytest.raises(WorkflowFailureError) as caught:
        await stack.run(asset).result()
    assert caught.value.cause.type == "not_media"
    assert "Invalid data" in str(caught.value.cause.details)
    with pytest.raises(RushesError, match="failed, not suspended"):
        await stack.client.retry(asset.id)


@pytest.mark.parametrize("code", ["checksum_mismatch", "source_not_found", "not_media"])
@pytest.mark.parametrize("route", ["retry", "suspend", "fail"])
async def test_the_policy_routes_each_error(stack, origin, code, route):
    origin.status = 404 if code == "source_not_found" else 200
    origin.body = b"no media"
    checksum = {"sha256": "0" * 64} if code == "checksum_mismatch" else {}
    asset = await stack.submit(origin.url, {"errors": {code: route}}, **checksum)
    assert (await stack.reach(asset, "failed" if route == "fail" else "suspended")).error.code == code
    assert (len(origin.offsets) > 1) == (route == "retry")


async def test_an_upload_with_a_wrong_checksum_suspends_and_can_be_sent_again(stack, clip, tmp_path):
    (tmp_path / "damaged").write_bytes(clip.read_bytes()[:-1])
    asset = await stack.submit(tmp_path / "damaged", sha256=hashlib.sha256(clip.read_bytes()).hexdigest())
    assert (await stack.reach(asset, "suspended")).error.code == Code.CHECKSUM_MISMATCH
    await stack.client.retry(asset.id, SourceRequest(size=clip.stat().st_size))
    await stack.client.upload(asset.id, clip)
    await stack.reach(asset, "in_review")


async def test_an_upload_that_never_ends_does_not_wait_for_ever(stack):
    asset = await stack.submit(1000, {"upload_seconds": 0.1})
    assert (await stack.reach(asset, "suspended")).error.code == Code.UPLOAD_EXPIRED


async def test_an_empty_upload_fails(stack, tmp_path):
    (tmp_path / "empty").touch()
    assert (await stack.reach(await stack.submit(tmp_path / "empty"), "failed")).error.code == Code.EMPTY


@pytest.mark.parametrize(
    ("name", "title"), [("s3cret;id=T0KEN.mp4", None), ("a.mp4;id=T0KEN", "a.mp4"), ("eyJh.s3cretT0KEN", None)]
)
async def test_only_a_files_name_becomes_the_title(stack, origin, name, title):
    asset = await stack.submit(f"{origin.url.rpartition('/')[0]}/{name}")
    await stack.client.cancel(asset.id)
    assert asset.title == (title or asset.id)


async def test_slow_fetches_block_no_takedown_and_a_long_wait_is_shown(stack, clip, monkeypatch):
    live, begun = await stack.published(clip, profile="music"), []
    monkeypatch.setattr("rushes.gateway.pulse._LONG_WAIT", timedelta(0))

    async def silent(request):
        begun.append(request)
        await asyncio.Event().wait()

    async with web_server(silent) as url:
        slow = [await stack.submit(url) for _ in range(16)]
        await eventually(lambda: len(begun) == 16)
        slow.append(await stack.submit(url))

        async def noticed():
            return "free slot on the io-fetch queue" in ((await stack.client.get(slow[-1].id)).notice or "")

        await eventually(noticed, 10)
        await stack.client.withdraw(live.id)
        assert await stack.public_keys(live) == []
        await asyncio.gather(*(stack.client.cancel(asset.id) for asset in slow))
