"""Reading assets, as far as the caller may see them. The other parts of the service build on this one."""

import asyncio
import math
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from rushes.catalog import usage
from rushes.catalog.catalog import Catalog
from rushes.gateway.access import Access, unsigned
from rushes.gateway.previews import Previews
from rushes.gateway.runs import Runs
from rushes.model.asset import Asset, Event, Page
from rushes.model.caller import Caller, Role
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.policy import load_policy
from rushes.model.replies import Usage
from rushes.model.requests import Query
from rushes.model.state import AT_REST, BUSY, State
from rushes.settings import Settings
from rushes.storage.source import Source
from rushes.storage.stores import Stores
from rushes.tasks import bounded

_FOLLOW_SECONDS = 0.5  # as often as progress arrives
_GLANCE_SECONDS = 0.015
_FOLLOW_WAITING_SECONDS = 1  # while it waits for a person
_SLOW_TIDYING_SECONDS = 2  # after which a takedown may be stuck on an origin or a cache


class Views:
    def __init__(
        self, settings: Settings, catalog: Catalog, stores: Stores, runs: Runs, previews: Previews, access: Access
    ) -> None:
        self.settings, self.catalog, self.stores = settings, catalog, stores
        self.runs, self.previews, self.access = runs, previews, access
        self.policy, self.config = load_policy(settings.policy), load_config(settings.config)
        self.url = settings.gateway_url()

    async def get(self, caller: Caller, asset_id: str) -> Asset:
        return await self._live(caller, await self.owned(caller, asset_id))

    async def page(self, caller: Caller, query: Query) -> Page:
        found = await self.catalog.assets.newest(caller.tenant, query, query.limit + 1)

        async def shown(asset: Asset) -> Asset:
            return await self._live(caller, asset) if asset.state in BUSY else self.shown(caller, asset)

        assets = await bounded(found[: query.limit], 8, shown)
        return Page(assets=assets, cursor=assets[-1].id if len(found) > query.limit else None)

    async def events(self, caller: Caller, asset_id: str) -> tuple[Event, ...]:
        """An admin can still read who deleted an asset."""
        asset = await self.owned(caller, asset_id, even_deleted=caller.may(Role.ADMIN))
        return tuple(await self.catalog.assets.events(asset.id))

    async def follow(self, caller: Caller, asset_id: str) -> AsyncIterator[Asset]:
        """The asset now and whenever it has changed, until it is at rest."""
        clock = asyncio.get_running_loop().time
        last, changed_at = None, clock()
        while True:
            asset = await self._live(caller, await self.owned(caller, asset_id, even_deleted=last is not None))
            if (now := (asset.version, asset.progress, asset.notice)) != last:
                yield asset
                last, changed_at = now, clock()
            if asset.state in AT_REST:
                return
            # An early ETA can be far too long, and an open-ended recording has none.
            left = math.inf if asset.eta_seconds is None and asset.state in BUSY else (asset.eta_seconds or 0) - 1
            eta = min(left, (datetime.now(UTC) - asset.state_since).total_seconds() / 3)
            await self._await_change(asset, max(eta, clock() - changed_at))
            await self.access.confirm(caller)

    async def _await_change(self, asset: Asset, seconds_away: float) -> None:
        """Or its next progress. A look at the catalog alone is cheap, so they come often when a change may be near."""
        period = _FOLLOW_WAITING_SECONDS if asset.state in (State.IN_REVIEW, State.SUSPENDED) else _FOLLOW_SECONDS
        looks = math.ceil(period / max(_GLANCE_SECONDS, seconds_away / 30))
        for left in reversed(range(looks)):
            await asyncio.sleep(period / looks)
            if left and await self.catalog.assets.version(asset.id) != asset.version:
                return

    async def usage(self, caller: Caller) -> Usage:
        stored, seconds = await usage.read(self.catalog.database, caller.tenant)
        return Usage(
            tenant=caller.tenant,
            stored_bytes=stored,
            quota_bytes=self.config.tenant(caller.tenant).quota,
            media_seconds=seconds,
            assets=await self.catalog.assets.counts(caller.tenant),
        )

    async def owned(self, caller: Caller, asset_id: str, even_deleted: bool = False) -> Asset:
        asset = await self.catalog.assets.get(asset_id)
        if asset.tenant != caller.tenant or (asset.deleted and not even_deleted):
            raise RushesError(Code.NOT_FOUND)
        return asset

    def _source(self, asset: Asset) -> Source:
        return Source(self.stores.of(asset.id).private, asset.id, asset.intake.generation)

    def shown(self, caller: Caller, asset: Asset) -> Asset:
        private = asset.playback != "public"
        # A signed link can be passed on, so only reviewers get one for what nobody has approved.
        reviewing = asset.state in (State.IN_REVIEW, State.REJECTED) and caller.may(Role.REVIEW)
        preview = self.previews.urls(asset) if reviewing or (asset.state == State.PUBLISHED and not private) else {}
        preview = preview or (self.previews.growing(asset) if caller.may(Role.REVIEW) else {})
        preview = unsigned(preview) if caller.session else preview
        if private:
            return asset.replace(outputs=self.previews.playback(asset), preview=preview)
        return asset.published_at(self.stores.published_url(asset.id, self.url)).replace(preview=preview)

    async def _live(self, caller: Caller, asset: Asset) -> Asset:
        if asset.tidying and (datetime.now(UTC) - asset.state_since).total_seconds() > _SLOW_TIDYING_SECONDS:
            return self.shown(caller, asset).replace(notice=(await self.runs.pulse(asset)).notice)
        if asset.state not in BUSY and asset.state != State.UPLOADING:
            return self.shown(caller, asset)
        if asset.state == State.PUBLISHING and (waiting := await self._held_back(asset)):
            return self.shown(caller, asset).replace(notice=waiting)
        done, notice = 1.0, None
        if asset.state == State.UPLOADING and asset.intake.size:
            done = await self._source(asset).received() / asset.intake.size
        if done == 1:  # it is not waiting for the caller, so workers should be at it
            pulse = await self.runs.pulse(asset)
            done, notice = min(pulse.progress, 1) if asset.state in BUSY else done, pulse.notice
        if (terms := asset.intake.recording) and not asset.intake.uploaded:
            so_far = f"Recorded so far: {timedelta(seconds=round(done * terms.limit))}." if done else None
            notice = " ".join(filter(None, [so_far, notice])) or "Waiting for the stream."
            done = done if terms.seconds else 0
        elapsed = (datetime.now(UTC) - asset.state_since).total_seconds()
        eta = round(elapsed * (1 - done) / done, 1) if done > 0.01 else None
        return self.shown(caller, asset).replace(progress=round(done, 4), notice=notice, eta_seconds=eta)

    async def _held_back(self, asset: Asset) -> str | None:
        if asset.release_at and asset.release_at > datetime.now(UTC):
            return f"Approved. It will be published at {asset.release_at.isoformat(timespec='seconds')}."
        return "Approved. Publishing is paused." if (await self.catalog.pauses.of(asset.tenant)).paused else None
