"""Publishing, on the io queue. Each origin has activities of its own, so one that fails is retried alone."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from temporalio import activity

from activities.harness import report
from rushes.cdn.front import front_of
from rushes.cdn.publishing import Publication, published
from rushes.model.errors import Code, RushesError
from rushes.model.policy import Playback
from rushes.model.work import Keep, Release
from rushes.settings import Settings
from rushes.storage import revisions
from rushes.storage.edition import Edition
from rushes.storage.layout import PROTECTED
from rushes.storage.stores import PUBLIC, Stores


class PublishActivities:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings, self._stores = settings, stores

    @activity.defn
    async def plan_release(self, asset_id: str, revision: str, playback: Playback) -> Release:
        stores = self._stores.of(asset_id)
        edition = await Edition.open(stores.private, asset_id, revision, encrypt=False)
        if playback == "encrypted" and "hls" not in edition.entry_keys:  # music, which has no HLS to encrypt
            playback = "signed"
        elif playback == "encrypted":
            edition = await Edition.open(stores.private, asset_id, revision, encrypt=True)
        public = tuple(name for name, origin in stores.origins.items() if name != PROTECTED and not origin.retired)
        return Release(
            revision=revision,
            source_sha256=(await revisions.load(stores.private, asset_id, revision)).source_sha256,
            playback=playback,
            origins=(PROTECTED,) if playback == "signed" else public,
            base_url=self._stores.published_url(asset_id, self._settings.gateway_url()),
            keys=edition.entry_keys,
        )

    @activity.defn
    async def stage(self, asset_id: str, origin: str, release: Release) -> None:
        async with self._publication(asset_id, origin) as publication:
            encrypt = release.playback == "encrypted"
            await publication.stage(release.revision, encrypt, lambda done: report(done / len(release.origins)))

    @activity.defn
    async def switch(self, asset_id: str, origin: str, release: Release) -> None:
        async with self._publication(asset_id, origin) as publication:
            await publication.switch(release.revision)

    @activity.defn
    async def origins_to_clear(self, asset_id: str, keep: Keep, again: tuple[str, ...]) -> list[str]:
        stores = self._stores.of(asset_id)
        found = await published(stores.private, asset_id)
        owed = {origin for origin, revision in found if revision not in keep.revisions}
        return sorted(owed | (stores.origins.keys() & again))

    @activity.defn
    async def take_down(self, asset_id: str, origin: str, keep: Keep) -> None:
        async with self._publication(asset_id, origin) as publication:
            await publication.take_down(keep)

    @asynccontextmanager
    async def _publication(self, asset_id: str, name: str) -> AsyncIterator[Publication]:
        stores = self._stores.of(asset_id)
        if not (origin := stores.origins.get(name)):
            raise RushesError(Code.STORAGE_ERROR, f"The origin {name} is not in this worker's RUSHES_CONFIG.")
        if name == PUBLIC and (self._settings.url or self._settings.local_stack()):  # a gateway can serve it
            origin = replace(origin, url=self._stores.published_url(asset_id, self._settings.gateway_url()))
        async with front_of(origin) as front:
            yield Publication(stores.private, asset_id, origin, front)
