"""In the console, a preview's URL has no signature. It needs the session, so passing it on gives nothing away."""

from starlette.requests import Request

from rushes.gateway.access import IN_SESSION
from rushes.gateway.console import cookies
from rushes.gateway.previews import WHILE_LIVE
from rushes.gateway.service import Service
from rushes.model.caller import Role
from rushes.model.errors import Code, RushesError


async def admit(service: Service, request: Request, asset_id: str, revision: str, ticket: str) -> None:
    if ticket != IN_SESSION:
        service.previews.check(asset_id, revision, ticket)
        return
    caller = await service.access.visitor(cookies.session(request) or "", metered=False)
    asset = await service.catalog.assets.get(asset_id)
    if asset.tenant != caller.tenant:
        raise RushesError(Code.NOT_FOUND)
    if asset.playback != "public" or revision.removesuffix(WHILE_LIVE) != asset.live_revision:
        caller.require(Role.REVIEW)
