"""The same behaviour from a folder and from S3."""

import asyncio
import os
import random

import pytest

from rushes.model.config import S3Access, Watch
from rushes.model.errors import Code, RushesError
from rushes.storage import ahead
from rushes.storage.folder import FolderStore
from rushes.storage.inbox import FolderInbox
from rushes.storage.s3 import S3Store
from rushes.storage.s3_inbox import S3Inbox
from rushes.storage.source import PART, Digest, Source
from rushes.storage.store import Missing
from rushes.tasks import bounded


@pytest.fixture(scope="module")
def bucket(s3):
    return s3.bucket()


@pytest.fixture(params=["folder", "s3"])
async def store(request, tmp_path, bucket):
    store = FolderStore(tmp_path) if request.param == "folder" else S3Store(f"s3://{bucket}/{os.urandom(4).hex()}")
    yield store
    await store.close()


async def blocks(data, size=2**20, then=None):
    for start in range(0, len(data), size):
        yield data[start : start + size]
    if then:
        raise then


async def read(readable, *where):
    return b"".join([block async for block in readable.read(*where)])


async def test_put_read_list_delete(store):
    for key in ("a/b/2", "a/b/1", "a/bc"):
        await store.put(key, key.encode())
    assert await store.list("a/b") == [("a/b/1", 5), ("a/b/2", 5)]
    assert await read(store, "a/b/1", 1, 4) == b"/b/"
    await store.clear("a/b")
    await store.delete(["never/there"])
    assert await store.list("a") == [("a/bc", 4)]
    for call in (store.get("a/b/1"), store.size("a/b/1")):
        with pytest.raises(Missing):
            await call


async def test_of_racing_creates_one_wins(store):
    won = await asyncio.gather(*(store.create("key", bytes([number])) for number in range(8)))
    assert won.count(True) == 1
    assert await store.get("key") == bytes([won.index(True)])


async def test_a_large_stream_appears_whole_or_not_at_all(store, s3, bucket):
    data = random.Random(1).randbytes(17 * 2**20)
    with pytest.raises(ValueError):
        await store.put("big", blocks(data, then=ValueError()))
    assert await store.list("") == []
    assert not s3.client.list_multipart_uploads(Bucket=bucket).get("Uploads")
    await store.put("big", blocks(data))
    assert await store.get("big") == data


async def test_listing_and_deleting_go_past_one_page(bucket):
    store = S3Store(f"s3://{bucket}/pages")
    await bounded(range(1005), 16, lambda number: store.put(f"many/{number}", b"x"))
    assert len(await store.list("many")) == 1005
    await store.clear("many")
    assert await store.list("many") == []
    await store.close()


async def test_a_key_cannot_leave_the_folder(tmp_path):
    (tmp_path / "secret").write_text("x")
    (tmp_path / "store").mkdir()
    for key in ("../secret", str(tmp_path / "secret"), "a/../../secret", "a\0"):
        with pytest.raises(Missing):
            await FolderStore(tmp_path / "store").get(key)


async def test_a_folder_that_cannot_be_read_is_not_taken_for_empty(tmp_path):
    (tmp_path / "a").symlink_to("a")
    for call in (FolderStore(tmp_path).clear("a"), FolderInbox(tmp_path / "a", None).files()):
        with pytest.raises(RushesError, match="Too many levels"):
            await call


async def test_a_write_outlasts_a_delete_that_removes_its_empty_folder(tmp_path, monkeypatch):
    store, deletes = FolderStore(tmp_path), [(tmp_path / "a").rmdir]

    def link(draft, path, real=os.link):
        if deletes:
            deletes.pop()()
        real(draft, path)

    monkeypatch.setattr(os, "link", link)
    assert await store.create("a/b", b"kept")
    assert await store.get("a/b") == b"kept"


async def test_a_source_keeps_what_came_before_a_break_and_reads_across_parts(store):
    data, source = random.Random(2).randbytes(PART + 5000), Source(store, "asset", 1)
    with pytest.raises(ConnectionError):
        await source.append(0, blocks(data[: PART + 10], then=ConnectionError()))
    assert await source.received() == PART + 10
    await source.append(PART + 10, blocks(data[PART + 10 :]))
    whole = Digest(md5=False)
    await whole.update(data)
    assert (await source.seal(await source.digest(False, print))).sha256 == whole.sha256.hexdigest()
    assert await read(await source.arrived(), PART - 3, PART + 20) == data[PART - 3 : PART + 20]


async def test_a_part_cannot_be_replaced(store):
    source = Source(store, "asset", 1)
    await source.append(0, blocks(b"checked"))
    with pytest.raises(RushesError) as caught:
        await source.append(0, blocks(b"swapped"))
    assert caught.value.code == Code.WRONG_OFFSET
    assert await read(await source.arrived(), 0, 7) == b"checked"


async def test_missing_bytes_end_a_read_and_are_never_made_up(store):
    source = Source(store, "asset", 1)
    await source.append(0, blocks(b"early"))
    await ahead.keep_tail(source, 12, b"end")
    await ahead.begin(source)
    partial = await ahead.open_source(source, whole=False)
    assert (partial.size, await read(partial, 2, 12), await read(partial, 6, 12)) == (12, b"rly", b"")
    assert await read(partial, 10, 12) == b"nd"
    await source.append(5, blocks(b"late"))
    assert await read(await ahead.open_source(source, whole=False), 3, 12) == b"lylateend"


@pytest.mark.parametrize("key", ["a/../b", "../b", "./b", "a//b", "/b", "a/..", "a\\..\\b"])
async def test_no_key_leads_elsewhere(store, key):
    await store.put("b", b"private")
    for call in (store.get, store.size, store.list, lambda key: store.put(key, b""), lambda key: store.delete([key])):
        with pytest.raises(Missing):
            await call(key)
    assert await store.get("b") == b"private"


async def test_a_watched_bucket_may_hold_odd_keys(bucket):
    inbox, writer = S3Inbox(Watch(location=f"s3://{bucket}/drop")), S3Store(f"s3://{bucket}")
    await writer.call("put_object", Key="drop/day\\talk.mp4", Body=b"talk")
    [file] = await inbox.files()
    assert await read(inbox, file) == b"talk"
    await inbox.move(file, f"taken/{file.name}")
    [moved] = await inbox.files()
    assert moved.name.startswith("taken/")
    await asyncio.gather(inbox.close(), writer.close())


async def test_uploads_that_a_killed_writer_left_are_aborted(s3, bucket):
    store = S3Store(f"s3://{bucket}/left")
    for key in ("a/1", "a/b/2", "ab/3"):
        await store.call("create_multipart_upload", key)
    await store.abort_uploads("a")
    await store.close()
    assert [each["Key"] for each in s3.client.list_multipart_uploads(Bucket=bucket)["Uploads"]] == ["left/ab/3"]


async def test_the_draft_of_a_dead_writer_goes_and_that_of_a_live_one_stays(tmp_path):
    async def slowly():
        yield bytes(2**20)
        (tmp_path / ".draft-dead").write_bytes(b"half")
        await FolderStore(tmp_path).put("other", b"")
        yield b"end"

    await FolderStore(tmp_path).put("slow", slowly())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "slow"]


async def test_a_write_that_breaks_off_before_its_body_stores_nothing(s3, bucket):
    async def pass_on_only_the_head(reader, writer):
        answer, store = await asyncio.open_connection("127.0.0.1", int(s3.endpoint.rpartition(":")[2]))
        store.write(await reader.readuntil(b"\r\n\r\n"))
        store.write_eof()
        await answer.read()
        store.close()
        writer.close()

    async with await asyncio.start_server(pass_on_only_the_head, "127.0.0.1", 0) as server:
        endpoint = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        store = S3Store(f"s3://{bucket}/cut", S3Access(endpoint=endpoint))
        with pytest.raises(RushesError):
            await store.create("receipt", b"{}")
        await store.close()
    assert "Contents" not in s3.client.list_objects_v2(Bucket=bucket, Prefix="cut/")
