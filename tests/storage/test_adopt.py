from hashlib import sha256

from rushes.model.revision import Stored
from rushes.storage.folder import FolderStore


async def test_a_folder_adopts_a_neighbours_file_only_under_its_hash(tmp_path):
    private, public = FolderStore(tmp_path / "private"), FolderStore(tmp_path / "public")
    file, key = Stored(key="work/1.m4s", size=8, sha256=sha256(b"reviewed").hexdigest()), "a/r/1.m4s"
    await private.put(file.key, b"swapped!")
    assert not await public.adopt(private, file, key)
    assert await public.list("") == []

    await private.put(file.key, b"reviewed")
    assert await public.adopt(private, file, key)
    await private.put(file.key, b"swapped!")
    assert await public.get(key) == b"reviewed"
