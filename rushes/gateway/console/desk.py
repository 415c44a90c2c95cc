"""What the console does beyond the API: the review queue with its claims, and looking into an asset."""

from rushes.gateway.batches import outcomes
from rushes.gateway.console.history import Histories
from rushes.gateway.console.inspection import Inspector
from rushes.gateway.console.settings import ConsoleSettings
from rushes.gateway.service import Service
from rushes.model.asset import Asset
from rushes.model.caller import Caller, Claim, Role
from rushes.model.console import Decisions, Inspection, ReviewQueue, Run, Waiting
from rushes.model.replies import Outcomes
from rushes.model.requests import Seen, Verdict
from rushes.model.state import State


class Desk:
    def __init__(self, service: Service, settings: ConsoleSettings) -> None:
        self._service, self._settings = service, settings
        self._assets, self._claims = service.catalog.assets, service.catalog.claims
        stack = service.settings.local_stack()
        ui = settings.temporal_ui or (stack.temporal_ui if stack else None)
        self._histories = Histories(service.runs.client, ui)
        self._inspector = Inspector()

    async def queue(self, caller: Caller, limit: int) -> ReviewQueue:
        caller.require(Role.REVIEW)
        assets = await self._assets.to_review(caller.tenant, limit)
        claims = await self._claims.on([asset.id for asset in assets], caller)
        total = len(assets) if len(assets) < limit else (await self._assets.counts(caller.tenant)).get(State.IN_REVIEW)
        items = [Waiting(asset=self._service.shown(caller, asset), claim=claims.get(asset.id)) for asset in assets]
        return ReviewQueue(total=total or 0, items=items)

    async def claim(self, caller: Caller, asset_id: str) -> Waiting:
        """Take or renew the claim, if the asset is in review. The answer says who holds it."""
        caller.require(Role.REVIEW)
        asset = await self._service.get(caller, asset_id)
        claim: Claim | None = None
        if asset.state == State.IN_REVIEW:
            claim = await self._claims.take(asset.id, caller, self._settings.claim_seconds)
        return Waiting(asset=asset, claim=claim)

    async def release(self, caller: Caller, asset_id: str) -> None:
        await self._claims.release((await self._service.owned(caller, asset_id)).id, caller)

    async def decide(self, caller: Caller, decisions: Decisions) -> Outcomes:
        """In one request, because that is all that a closing tab can be sure to send."""
        caller.require(Role.REVIEW)

        async def decide(seen: Seen) -> Asset:
            verdict = Verdict(revision=seen.revision, **decisions.model_dump(exclude={"approved", "items"}))
            asset = await self._service.decide(caller, seen.asset_id, decisions.approved, verdict)
            await self._claims.release(asset.id, caller)
            return asset

        return await outcomes(decisions.items, lambda seen: seen.asset_id, decide)

    async def inspect(self, caller: Caller, asset_id: str) -> Inspection:
        asset = await self._service.owned(caller, asset_id)
        return await self._inspector.inspect(self._service.stores.of(asset.id).private, asset)

    async def run(self, caller: Caller, asset_id: str) -> Run:
        run = await self._histories.run(await self._service.owned(caller, asset_id))
        return run if caller.is_operator else run.replace(url=None)
