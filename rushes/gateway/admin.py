"""A tenant's keys, webhooks and watches, and the operator's view of the fleet."""

from rushes.fleet.census import census
from rushes.gateway.views import Views
from rushes.model import limits
from rushes.model.caller import DEFAULT_TENANT, Caller, Key, Role
from rushes.model.errors import Code, RushesError
from rushes.model.fleet import Fleet
from rushes.model.replies import Deliveries, Delivery, Webhook
from rushes.model.requests import NewKey, NewWebhook
lazy from rushes.storage.guard import Guard

_PAGE = 100


class Admin(Views):
    async def create_key(self, caller: Caller, request: NewKey) -> Key:
        """It has its maker's tenant and rate limit: those are the operator's to give."""
        caller.require(Role.ADMIN)
        return await self.catalog.keys.issue(caller.replace(name=request.name, roles=request.roles))

    async def keys(self, caller: Caller) -> list[Key]:
        caller.require(Role.ADMIN)
        return await self.catalog.keys.of(caller.tenant)

    async def revoke_key(self, caller: Caller, key_id: str) -> Key:
        caller.require(Role.ADMIN)
        return await self.catalog.keys.revoke(key_id, caller.tenant)

    async def create_webhook(self, caller: Caller, request: NewWebhook) -> Webhook:
        if len(await self.webhooks(caller)) >= limits.WEBHOOKS:
            raise RushesError(Code.OVER_LIMIT, f"A tenant has {limits.WEBHOOKS} webhooks at most.")
        if not request.url.lower().startswith(("http://", "https://")):
            raise RushesError(Code.INVALID_REQUEST, "url: must start with http:// or https://.")
        Guard.of(self.settings).check_url(request.url)
        return await self.catalog.webhooks.add(caller.tenant, request.url)

    async def webhooks(self, caller: Caller) -> list[Webhook]:
        caller.require(Role.ADMIN)
        return await self.catalog.webhooks.of(caller.tenant)

    async def delete_webhook(self, caller: Caller, webhook_id: str) -> None:
        await self.catalog.webhooks.remove(await self._own_webhook(caller, webhook_id))

    async def deliveries(self, caller: Caller, webhook_id: str, status: str | None, cursor: str | None) -> Deliveries:
        await self._own_webhook(caller, webhook_id)
        found = await self.catalog.webhooks.deliveries(webhook_id, status, cursor, _PAGE + 1)
        return Deliveries(deliveries=found[:_PAGE], cursor=found[_PAGE - 1].id if len(found) > _PAGE else None)

    async def resend(self, caller: Caller, webhook_id: str, delivery_id: str) -> Delivery:
        """It also turns on a webhook that its receiver had turned off."""
        delivery = await self.catalog.webhooks.resend(await self._own_webhook(caller, webhook_id), delivery_id)
        await self.catalog.webhooks.enable(webhook_id, True)
        return delivery

    async def notify_watch(self, caller: Caller, name: str) -> None:
        """A notification is only a hint to look: so one that is lost, repeated or out of order does no harm."""
        caller.require(Role.SUBMIT)
        if not (watch := self.config.watches.get(name)) or watch.tenant != caller.tenant:
            raise RushesError(Code.NOT_FOUND, "There is no such watch.")
        await self.runs.scan_now(name)

    async def fleet(self, caller: Caller) -> Fleet:
        if not caller.is_operator:
            raise RushesError(Code.FORBIDDEN, f"Only the {DEFAULT_TENANT} tenant sees the fleet.")
        return await census(self.runs.client, self.catalog, self.config.scaling_rules)

    async def _own_webhook(self, caller: Caller, webhook_id: str) -> str:
        if all(webhook.id != webhook_id for webhook in await self.webhooks(caller)):
            raise RushesError(Code.NOT_FOUND, "There is no such webhook.")
        return webhook_id
