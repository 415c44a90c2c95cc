"""The REST routes of the review and publishing policies."""

from fastapi import APIRouter

from rushes.gateway.bearer import Who
from rushes.gateway.service import Service
from rushes.model import requests
from rushes.model.asset import Asset
from rushes.model.policy import Policy
from rushes.model.replies import Publishing, SignedUrls


def moderation_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["review and publishing"])

    @router.get("/policy")
    async def get_policy(caller: Who, profile: requests.Line = "default") -> Policy:
        return await service.tenant_policy(caller, profile)

    @router.get("/assets/{asset_id}/policy")
    async def get_asset_policy(caller: Who, asset_id: str) -> Policy:
        return await service.asset_policy(caller, asset_id)

    @router.post("/assets/{asset_id}/reopen")
    async def reopen(caller: Who, asset_id: str, body: requests.Reason | None = None) -> Asset:
        return await service.reopen(caller, asset_id, body or requests.Reason())

    @router.post("/assets/{asset_id}/report")
    async def report(caller: Who, asset_id: str, body: requests.Grounds | None = None) -> Asset:
        return await service.report(caller, asset_id, body or requests.Grounds())

    @router.put("/assets/{asset_id}/hold")
    async def hold(caller: Who, asset_id: str, body: requests.Reason | None = None) -> Asset:
        return await service.hold(caller, asset_id, body or requests.Reason())

    @router.delete("/assets/{asset_id}/hold")
    async def lift_hold(caller: Who, asset_id: str) -> Asset:
        return await service.lift_hold(caller, asset_id)

    @router.put("/assets/{asset_id}/release")
    async def schedule(caller: Who, asset_id: str, body: requests.ReleaseTime) -> Asset:
        return await service.schedule(caller, asset_id, body)

    @router.post("/assets/{asset_id}/playback")
    async def sign_playback(caller: Who, asset_id: str, body: requests.PlaybackRequest | None = None) -> SignedUrls:
        return await service.playback(caller, asset_id, body or requests.PlaybackRequest())

    @router.get("/publishing")
    async def get_publishing(caller: Who) -> Publishing:
        return await service.publishing(caller)

    @router.post("/publishing/pause")
    async def pause_publishing(caller: Who, body: requests.Reason | None = None) -> Publishing:
        return await service.pause(caller, body or requests.Reason())

    @router.post("/publishing/resume")
    async def resume_publishing(caller: Who) -> Publishing:
        return await service.resume(caller)

    return router
