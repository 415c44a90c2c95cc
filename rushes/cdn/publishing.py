"""An asset on one origin: staging a revision, switching the stable URLs to it, and taking revisions down.

A ledger in the private store names a revision's public keys from before the first is written until the last is
purged. So a takedown that is repeated, or follows a crash, knows what a cache may still hold.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable

from rushes.cdn.front import Front, sample
from rushes.cdn.purge import Stale
from rushes.media.manifests import STABLE, point_into
from rushes.model.base import Model
from rushes.model.work import Keep
from rushes.storage import layout
from rushes.storage.edition import Edition
from rushes.storage.headers import public_headers
from rushes.storage.store import Store
from rushes.storage.stores import Origin

_NO_REVISION = "stable"  # the name of an empty ledger, which says that the stable URLs are owed a purge


class Ledger(Model):
    keys: tuple[str, ...]


async def published(private: Store, asset_id: str) -> list[tuple[str, str]]:
    """Each origin and revision that has a ledger."""
    paths = (entry.key.split("/") for entry in await private.list(layout.ledgers(asset_id)))
    return [(origin, revision) for *_, origin, revision in paths]


class Publication:
    def __init__(self, private: Store, asset_id: str, origin: Origin, front: Front) -> None:
        self._private, self._asset_id, self._origin, self._front = private, asset_id, origin, front
        self._stable = [f"{asset_id}/{name}" for name in STABLE]

    def _ledger(self, revision: str) -> str:
        return layout.ledger(self._asset_id, self._origin.name, revision)

    async def stage(self, revision: str, encrypt: bool, on_progress: Callable[[float], None]) -> None:
        """Make the revision readable under its own name, which no stable URL leads to yet."""
        edition = await Edition.open(self._private, self._asset_id, revision, encrypt)
        names = {f"{edition.folder}/{name}": name for name in edition.files}
        await self._private.put(self._ledger(revision), Ledger(keys=tuple(names)).to_json())
        await edition.copy_to(self._origin.store, on_progress)
        await self._front.purge(Stale(folders={edition.folder: list(names)}))  # a cache remembers a 404
        await self._front.read_back(names, lambda key: edition.read(names[key]))

    async def switch(self, revision: str) -> None:
        await self._point_at(manifests := await self._manifests(revision))

        async def expected(key: str) -> AsyncIterator[bytes]:
            yield manifests[key]

        await self._front.purge(Stale(files=self._stable))
        await self._front.read_back(manifests, expected)

    async def take_down(self, keep: Keep) -> None:
        """The stable URLs move first, so that they never lead to what is gone."""
        here = {
            revision for name, revision in await published(self._private, self._asset_id) if name == self._origin.name
        }
        manifests = await self._manifests(keep.live if keep.live in here else None)
        await self._origin.store.abort_uploads(self._asset_id)
        if not (going := sorted((here - keep.revisions) | await self._note_strays(here, keep, manifests))):
            return
        await self._point_at(manifests)
        folders = {}
        for revision in going:
            folder = f"{self._asset_id}/{revision}"
            folders[folder] = (await self._private.load(self._ledger(revision), Ledger)).keys
            await self._origin.store.clear(folder)
        await self._front.purge(Stale(self._stable, folders, takedown=True))
        samples = [key for keys in folders.values() for key in sample(keys, 1)]
        await self._front.confirm_gone([*(key for key in self._stable if key not in manifests), *samples])
        await self._private.delete(map(self._ledger, going))

    async def _note_strays(self, here: set[str], keep: Keep, manifests: dict[str, bytes]) -> set[str]:
        """Give ledgers to what has none and should not be here: writes that landed after their takedown."""
        store, known, strays, stable = self._origin.store, here | keep.revisions, defaultdict(list), {}
        for key, _ in await store.list(self._asset_id):
            _, revision, *name = key.split("/")
            if key in self._stable:
                stable[key] = await store.get(key)
            elif name and revision not in known:
                strays[revision].append(key)
        if stable != manifests and here <= keep.revisions and not strays:
            strays[_NO_REVISION] = []
        for revision, keys in strays.items():
            await self._private.put(self._ledger(revision), Ledger(keys=tuple(keys)).to_json())
        return set(strays)

    async def _manifests(self, revision: str | None) -> dict[str, bytes]:
        """By their stable keys. From the copy that was staged and read back, so a rollback needs no private file."""
        manifests = {}
        if revision:
            ledger = await self._private.load(self._ledger(revision), Ledger)
            for name, key in zip(STABLE, self._stable, strict=True):
                if (staged := f"{self._asset_id}/{revision}/{name}") in ledger.keys:
                    manifests[key] = point_into(revision, name, await self._origin.store.get(staged))
        return manifests

    async def _point_at(self, manifests: dict[str, bytes]) -> None:
        """Each is replaced in one write. One that the revision lacks, as music does, is deleted."""
        for key, manifest in manifests.items():
            await self._origin.store.put(key, manifest, public_headers(key))
        await self._origin.store.delete(key for key in self._stable if key not in manifests)
