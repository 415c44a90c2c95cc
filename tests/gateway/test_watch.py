import asyncio
import hashlib
import json

import pytest

from rushes.gateway.scan import Scanner
from rushes.model.checksums import read_checksum
from rushes.model.config import Config
from rushes.model.errors import RushesError
from rushes.model.names import Queue
from tests.support.stack import eventually, running_stack

HEX = hashlib.md5(b"").hexdigest()


@pytest.mark.parametrize(
    "data",
    [
        HEX.upper().encode(),
        f"\ufeff{HEX}  a b.mp4\r\n".encode(),
        f"{'0' * 32} *other.mp4\n{HEX} *./day/a b.mp4\n".encode(),
        f"MD5 (a b.mp4) = {HEX}\n".encode(),
        f"MD5(a b.mp4)= {HEX}\n".encode("utf-16"),
        f"MD5 hash of a b.mp4:\r\n{HEX}\r\nCertUtil: -hashfile command completed successfully.\r\n".encode(),
    ],
)
def test_checksum_files_as_tools_write_them(data):
    assert read_checksum(data, "md5", "day/a b.mp4") == HEX


@pytest.mark.parametrize("text", ["", HEX[:-1], HEX * 2, f"{HEX}  b.mp4\n{'0' * 32}  c.mp4"])
def test_an_unclear_checksum_file_is_refused(text):
    with pytest.raises(RushesError, match=r"beside a\.mp4"):
        read_checksum(text.encode(), "md5", "a.mp4")


async def test_a_watched_folder(tmp_path, monkeypatch):
    (drop := tmp_path / "drop").mkdir()
    rules = [{"match": "*.wav", "profile": "music", "priority": 1}, {"match": "*.mp4*"}]
    watch = {"location": str(drop), "every_seconds": 1, "settle_seconds": 0.3, "move_to": "taken", "rules": rules}
    (tmp_path / "config.yaml").write_text(json.dumps({"watches": {"drop": watch}}))
    async with running_stack(tmp_path, [Queue.CONTROL, Queue.IO], config=tmp_path / "config.yaml") as stack:

        async def taken(batch="watch:drop"):
            return [asset async for asset in stack.client.assets(batch=batch, limit=7)]

        def left():
            return {path.name for path in drop.iterdir()} - {"taken"}

        stay = {"notes.txt", "a.mp4.part", ".hidden.mp4", "unclear.mp4", "unclear.md5", "link.mp4"}
        for name in (stay - {"link.mp4"}) | {"SONG.WAV", "wrong.mp4", *(f"{n}.mp4" for n in range(15))}:
            (drop / name).write_text(name)
        (drop / "link.mp4").symlink_to(tmp_path / "config.yaml")
        (drop / "wrong.mp4.md5").write_text(HEX)
        with (drop / "slow.mp4").open("wb", buffering=0) as slow:
            slow.write(b"first half, ")
            await eventually(lambda: left() == stay | {"slow.mp4"})
            slow.write(b"second half")
        await eventually(lambda: left() == stay)
        assets = {asset.title: asset for asset in await taken()}
        assert len(assets) == len(await taken()) == 18
        assert assets["slow.mp4"].intake.size == 23
        assert (await stack.service.catalog.assets.job(assets["SONG.WAV"].id)).profile.video is None
        assert (await stack.reach(assets["wrong.mp4"], "suspended")).error.code == "checksum_mismatch"

        # Files that stay where they are: a scan that breaks off, then scans that race.
        (kept := tmp_path / "kept").mkdir()
        (kept / "one.mp4").write_text("one")
        stack.service.config = Config(watches={"kept": {"location": str(kept), "settle_seconds": 0}})
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(stack.service, "upload", lambda *_: 1 / 0)
            await Scanner(stack.service, "kept").scan()
        (kept / "two.mp4").write_text("two")
        await asyncio.gather(*(Scanner(stack.service, "kept").scan() for _ in range(3)))
        assert sorted(asset.title for asset in await taken("watch:kept")) == ["one.mp4", "two.mp4"]
        for asset in await taken("watch:kept"):
            assert (await stack.reach(asset, "transcoding")).source.size == 3

        # A file under a legal hold stays where it lies.
        await stack.client.hold(asset.id)
        stack.service.config = Config(watches={"kept": {"location": str(kept), "move_to": "taken"}})
        await Scanner(stack.service, "kept").scan()
        assert {path.name for path in kept.iterdir()} == {asset.title, "taken"}
