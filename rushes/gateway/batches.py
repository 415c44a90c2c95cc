"""Many assets at once. Each gets its own outcome, and one refusal does not stop the others."""

from collections.abc import Awaitable, Callable, Iterable

from rushes.gateway.commands import Commands
from rushes.model import limits
from rushes.model.asset import Asset, Problem
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.replies import Batch, Outcome, Outcomes
from rushes.model.requests import Approvals, Query, Seen, Selection, SourceRequest, Verdict
from rushes.model.state import BUSY, State
from rushes.tasks import bounded

_WIDTH = 8
_GROUPS = {
    "waiting": {State.UPLOADING, State.IN_REVIEW},
    "running": BUSY,
    "done": {State.PUBLISHED, State.REJECTED, State.CANCELLED, State.WITHDRAWN},
    "failed": {State.SUSPENDED, State.FAILED},
}


class Batches(Commands):
    async def batch(self, caller: Caller, name: str) -> Batch:
        if not (states := await self.catalog.assets.counts(caller.tenant, name)):
            raise RushesError(Code.NOT_FOUND, "There is no such batch.")
        groups = {group: sum(states.get(state, 0) for state in members) for group, members in _GROUPS.items()}
        return Batch(name=name, states=states, **groups)

    async def approve_batch(self, caller: Caller, name: str, approvals: Approvals) -> Outcomes:
        caller.require(Role.REVIEW)

        async def approve(seen: Seen) -> Asset:
            if (await self.owned(caller, seen.asset_id)).batch != name:
                raise RushesError(Code.NOT_FOUND, "The asset is not in this batch.")
            return await self.decide(caller, seen.asset_id, True, Verdict(revision=seen.revision))

        return await outcomes(approvals.items, lambda seen: seen.asset_id, approve)

    async def retry_matching(self, caller: Caller, selection: Selection) -> Outcomes:
        """One page of the suspended assets that match. The cursor leads past any that are suspended again."""
        caller.require(Role.SUBMIT)
        if not selection.model_dump(exclude={"cursor"}, exclude_none=True):
            raise RushesError(Code.INVALID_REQUEST, "Say what to retry: an error code, a time range or a batch.")
        page = await self.page(caller, Query(**dict(selection), state=State.SUSPENDED, limit=limits.BULK_ITEMS))

        async def retry(asset: Asset) -> Asset:
            return await self.retry(caller, asset.id, SourceRequest())

        return (await outcomes(page.assets, lambda asset: asset.id, retry)).replace(cursor=page.cursor)


async def outcomes[T](
    items: Iterable[T], id_of: Callable[[T], str], command: Callable[[T], Awaitable[Asset]]
) -> Outcomes:
    async def outcome(item: T) -> Outcome:
        try:
            return Outcome(asset_id=id_of(item), state=(await command(item)).state)
        except RushesError as error:
            return Outcome(asset_id=id_of(item), error=Problem(code=error.code, message=error.message))

    return Outcomes(outcomes=await bounded(items, _WIDTH, outcome))
