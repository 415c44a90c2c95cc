"""Sends what the catalog's outbox holds. Each webhook has a lane of its own, so a dead one delays only itself."""

import asyncio
import json
from datetime import UTC, datetime

import aiohttp
import standardwebhooks
import structlog

from rushes.catalog.webhooks import Webhooks
from rushes.model.errors import RushesError
from rushes.model.replies import Delivery, Webhook
from rushes.settings import Settings
from rushes.storage.guard import Guard
from rushes.tasks import together

log = structlog.get_logger()
_AT_ONCE = 8
_ANSWER_SECONDS = 15
_LEASE_SECONDS = 2 * _ANSWER_SECONDS
_GONE = "HTTP 410"


class Courier:
    def __init__(self, settings: Settings, outbox: Webhooks) -> None:
        self._settings, self._outbox = settings, outbox
        self._lanes: dict[str, asyncio.Task[None]] = {}

    async def dispatch(self) -> None:
        self._lanes = {name: lane for name, lane in self._lanes.items() if not lane.done()}
        for webhook in await self._outbox.with_work():
            if webhook.id not in self._lanes:
                self._lanes[webhook.id] = asyncio.create_task(self._lane(webhook))

    async def close(self) -> None:
        """What was under way is sent again when its lease ends."""
        for lane in self._lanes.values():
            lane.cancel()
        await asyncio.gather(*self._lanes.values(), return_exceptions=True)

    async def _lane(self, webhook: Webhook) -> None:
        timeout = aiohttp.ClientTimeout(total=_ANSWER_SECONDS)
        try:
            async with Guard.of(self._settings).session(timeout=timeout) as session:
                while due := await self._outbox.claim(webhook.id, _AT_ONCE, _LEASE_SECONDS):
                    if _GONE in await together(*(self._deliver(session, webhook, each) for each in due)):
                        return await self._outbox.enable(webhook.id, False)
        except RushesError as error:
            log.warning("webhooks paused", webhook=webhook.id, cause=error.message)
        return None

    async def _deliver(self, session: aiohttp.ClientSession, webhook: Webhook, delivery: Delivery) -> str:
        assert webhook.secret
        body, now, taken = json.dumps(delivery.payload), datetime.now(UTC), False
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "Rushes",
            "webhook-id": delivery.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(delivery.id, now, body),
        }
        try:
            async with session.post(webhook.url, data=body, headers=headers, allow_redirects=False) as reply:
                result, taken = f"HTTP {reply.status}", 200 <= reply.status < 300
        except RushesError as error:
            result = error.message
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            result = type(error).__name__  # its text can quote the URL, which may hold a secret
        pauses = self._settings.webhook_retry_seconds[delivery.attempts :]
        await self._outbox.record(
            webhook.id, delivery, result, taken, pauses[0] if pauses and result != _GONE else None
        )
        if not taken:
            log.warning("webhook not taken", webhook=webhook.id, delivery=delivery.id, result=result)
        return result
