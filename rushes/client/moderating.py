"""The client's calls on the review and publishing policies."""

from datetime import datetime
from typing import Any

from rushes.client.transport import Transport
from rushes.model.asset import Asset
from rushes.model.policy import Policy
from rushes.model.replies import Publishing, SignedUrls


class Moderating(Transport):
    async def policy(self, asset_id: str | None = None, profile: str = "default") -> Policy:
        """An asset's, or the one that a new asset of the profile would get."""
        if asset_id:
            return await self._one(Policy, "GET", "assets", asset_id, "policy")
        return await self._one(Policy, "GET", "policy", params={"profile": profile})

    async def reopen(self, asset_id: str, reason: str = "") -> Asset:
        return await self._asset("POST", asset_id, "reopen", json={"reason": reason})

    async def report(self, asset_id: str, reason: str = "", reason_code: str = "") -> Asset:
        return await self._asset("POST", asset_id, "report", json={"reason": reason, "reason_code": reason_code})

    async def hold(self, asset_id: str, reason: str = "") -> Asset:
        return await self._asset("PUT", asset_id, "hold", json={"reason": reason})

    async def lift_hold(self, asset_id: str) -> Asset:
        return await self._asset("DELETE", asset_id, "hold")

    async def schedule(self, asset_id: str, release_at: datetime | None) -> Asset:
        return await self._asset("PUT", asset_id, "release", json={"release_at": release_at and release_at.isoformat()})

    async def playback(self, asset_id: str, seconds: int | None = None) -> SignedUrls:
        body = {} if seconds is None else {"seconds": seconds}
        return await self._one(SignedUrls, "POST", "assets", asset_id, "playback", json=body, repeatable=True)

    async def publishing(self) -> Publishing:
        return await self._one(Publishing, "GET", "publishing")

    async def pause(self, reason: str = "") -> Publishing:
        return await self._one(Publishing, "POST", "publishing", "pause", json={"reason": reason}, repeatable=True)

    async def resume(self) -> Publishing:
        return await self._one(Publishing, "POST", "publishing", "resume", repeatable=True)

    async def _asset(self, method: str, *path: str, **options: Any) -> Asset:
        return await self._one(Asset, method, "assets", *path, **options)
