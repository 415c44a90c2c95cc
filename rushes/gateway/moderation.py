"""Deciding who may see what, and when: reports, new reviews, legal holds, release times, pauses and signed URLs."""

import math
import time
from datetime import UTC, datetime

import structlog

from rushes.gateway.commands import Commands
from rushes.model import names
from rushes.model.asset import Act, Asset
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.job import Remark, Schedule
from rushes.model.policy import Policy
from rushes.model.profile import named_profile
from rushes.model.replies import Publishing, SignedUrls
from rushes.model.requests import Grounds, PlaybackRequest, Reason, ReleaseTime

log = structlog.get_logger()


class Moderation(Commands):
    async def tenant_policy(self, caller: Caller, profile: str = "default") -> Policy:
        """What a new asset would get."""
        named_profile(profile, self.settings.profiles_folder)  # a mistyped name would get the default's policy
        return self.config.policy(self.policy, caller.tenant, profile)

    async def asset_policy(self, caller: Caller, asset_id: str) -> Policy:
        return (await self.catalog.assets.job((await self.owned(caller, asset_id)).id)).policy

    async def reopen(self, caller: Caller, asset_id: str, why: Reason) -> Asset:
        asset = await self._as(Role.REVIEW, caller, asset_id)
        return await self._send(caller, asset, names.REOPEN_UPDATE, Remark(actor=caller.actor, **dict(why)))

    async def report(self, caller: Caller, asset_id: str, why: Grounds) -> Asset:
        asset = await self._as(Role.REVIEW if caller.may(Role.REVIEW) else Role.SUBMIT, caller, asset_id)
        return await self._send(caller, asset, names.REPORT_UPDATE, Remark(actor=caller.actor, **dict(why)))

    async def hold(self, caller: Caller, asset_id: str, why: Reason) -> Asset:
        asset = await self._as(Role.ADMIN, caller, asset_id)
        return await self._send(caller, asset, names.HOLD_UPDATE, Remark(actor=caller.actor, **dict(why)))

    async def lift_hold(self, caller: Caller, asset_id: str) -> Asset:
        asset = await self._as(Role.ADMIN, caller, asset_id)
        return await self._send(caller, asset, names.LIFT_HOLD_UPDATE, caller.actor)

    async def schedule(self, caller: Caller, asset_id: str, release: ReleaseTime) -> Asset:
        asset = await self._as(Role.REVIEW if caller.may(Role.REVIEW) else Role.SUBMIT, caller, asset_id)
        return await self._send(caller, asset, names.SCHEDULE_UPDATE, Schedule(actor=caller.actor, **dict(release)))

    async def playback(self, caller: Caller, asset_id: str, request: PlaybackRequest) -> SignedUrls:
        asset = await self.owned(caller, asset_id)
        if not asset.live_revision or asset.playback == "public":
            raise RushesError(Code.WRONG_STATE, "The asset is not published for private playback.")
        expiry = math.ceil(time.time()) + request.seconds
        return SignedUrls(urls=self.previews.playback(asset, expiry), expires_at=datetime.fromtimestamp(expiry, UTC))

    async def publishing(self, caller: Caller) -> Publishing:
        return await self.catalog.pauses.of(caller.tenant)

    async def pause(self, caller: Caller, why: Reason) -> Publishing:
        caller.require(Role.ADMIN)
        await self.catalog.pauses.begin(caller.tenant, Act(actor=caller.actor, at=datetime.now(UTC), reason=why.reason))
        log.info("publishing paused", tenant=caller.tenant, actor=caller.actor)
        return await self.publishing(caller)

    async def resume(self, caller: Caller) -> Publishing:
        caller.require(Role.ADMIN)
        await self.catalog.pauses.end(caller.tenant)
        log.info("publishing resumed", tenant=caller.tenant, actor=caller.actor)
        return await self.publishing(caller)
