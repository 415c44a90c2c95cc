"""A revision's files in the form in which they are published. Every read checks them against the revision."""

import secrets
from collections.abc import AsyncIterator, Callable
from typing import Self

from rushes.media import aes
from rushes.media.manifests import STABLE
from rushes.model.revision import Revision
from rushes.storage import layout, revisions
from rushes.storage.headers import public_headers
from rushes.storage.receipts import WIDTH
from rushes.storage.store import IN_PARTS_FROM, Store
from rushes.tasks import bounded

_CLEAR_BESIDE_AES = ("master.m3u8", "subtitles/", "own-poster.")


class Edition:
    def __init__(self, store: Store, asset_id: str, revision_id: str, revision: Revision) -> None:
        self._store, self._entries = store, revision.entries
        self.asset_id, self.folder = asset_id, f"{asset_id}/{revision_id}"
        private = set(revision.private)
        self.files = {name: file for name, file in revision.files.items() if name not in private}
        self._key = b""
        self._numbers: dict[str, int] = {}  # of the segments to encrypt
        self._playlists: dict[str, bytes] = {}  # that name the key

    @classmethod
    async def open(cls, store: Store, asset_id: str, revision_id: str, encrypt: bool) -> Self:
        edition = cls(store, asset_id, revision_id, await revisions.load(store, asset_id, revision_id))
        if encrypt:
            await edition._encrypt()
        return edition

    async def _encrypt(self) -> None:
        """Only what the HLS playlists name is left: every other copy of picture or sound would be in the clear."""
        await self._store.create(layout.aes_key(self.asset_id), secrets.token_bytes(aes.KEY_BYTES))
        self._key = await self._store.get(layout.aes_key(self.asset_id))
        kept = {name for name in self.files if name.startswith(_CLEAR_BESIDE_AES)}
        for name in [name for name in self.files if name.endswith(".m3u8") and name not in kept]:
            playlist = (await self.get(name)).decode()
            self._playlists[name] = aes.with_key(name, playlist).encode()
            self._numbers |= {segment: number for number, segment in enumerate(aes.segments(name, playlist))}
            kept |= {name, *aes.inits(name, playlist)}
        self.files = {name: file for name, file in self.files.items() if name in kept or name in self._numbers}

    @property
    def entry_keys(self) -> dict[str, str]:
        return {
            kind: f"{self.asset_id if name in STABLE else self.folder}/{name}"
            for kind, name in self._entries.items()
            if name in self.files
        }

    async def read(self, name: str) -> AsyncIterator[bytes]:
        if name in self._playlists:
            yield self._playlists[name]
            return
        blocks = revisions.checked_or_disowned(self._store, name, self.files[name])
        async for block in aes.encrypted(blocks, self._key, self._numbers[name]) if name in self._numbers else blocks:
            yield block

    async def get(self, name: str) -> bytes:
        return b"".join([block async for block in self.read(name)])

    def _size(self, name: str) -> int:
        if name in self._playlists:
            return len(self._playlists[name])
        return aes.encrypted_size(self.files[name].size) if name in self._numbers else self.files[name].size

    async def copy_to(self, target: Store, on_progress: Callable[[float], None]) -> None:
        """So that nothing ever names a file that is not there yet. What an earlier attempt copied stays."""
        there = dict(await target.list(self.folder))
        total, done = sum(file.size for file in self.files.values()), 0

        async def copy(name: str) -> None:
            nonlocal done
            key, file = f"{self.folder}/{name}", self.files[name]
            if there.get(key) != self._size(name):
                as_it_is = name not in self._playlists and name not in self._numbers
                if not (as_it_is and await target.adopt(self._store, file, key)):
                    await target.put(key, self.read(name), public_headers(key))
            done += file.size
            on_progress(done / total)

        largest_first = sorted(self.files, key=lambda name: -self.files[name].size)
        for turn in range(3):
            await bounded((name for name in largest_first if _turn(name) == turn), WIDTH, copy)
        if any(self._size(name) >= IN_PARTS_FROM for name in largest_first[:1]):
            await target.abort_uploads(self.folder)
        await target.flush(f"{self.folder}/{name}" for name in self.files)


def _turn(name: str) -> int:
    """Media first, then the lists of media, then the lists of lists."""
    return 2 if name in STABLE else int(name.endswith((".m3u8", ".vtt")))
