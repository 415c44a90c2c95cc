"""Webhooks and their outbox. A delivery is written in the same transaction as the change that it reports."""

import base64
import json
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from rushes.catalog.database import Database
from rushes.catalog.schema import deliveries, webhooks
from rushes.model.asset import Asset, Event
from rushes.model.errors import Code, RushesError
from rushes.model.replies import Delivery, Webhook

_TOLD = {"id", "sequence", "state", "title", "tenant", "external_id", "metadata", "batch"}
_TOLD |= {"revision", "live_revision", "decision", "error", "outputs", "flags"}
_CALLS = {"reminder": "review_reminder", "escalation": "review_escalated", "report": "reported"}  # for a reviewer
_CALLS |= {"flow_waiting": "flow_waiting", "flow_failed": "flow_failed"}
_LISTENING = select(webhooks.c.id).where(webhooks.c.tenant == bindparam("tenant"), webhooks.c.enabled)
_KEPT_SECONDS = 30 * 86400


def enqueue(database: Database, connection: Connection, asset: Asset, events: Sequence[Event]) -> None:
    change = next((event for event in events if event.kind in ("state", "delete", *_CALLS)), None)
    if not change or not (listening := connection.scalars(_LISTENING, {"tenant": asset.tenant}).all()):
        return
    if asset.deleted:
        connection.execute(delete(deliveries).where(deliveries.c.asset_id == asset.id, deliveries.c.due_at.is_(None)))
    payload: dict[str, Any] = {
        "type": f"asset.{'deleted' if asset.deleted else _CALLS.get(change.kind, asset.state)}",
        "timestamp": change.at.isoformat(),
        "data": asset.model_dump(mode="json", include=_TOLD),
    }
    payload |= {"flow": change.detail} if change.kind.startswith("flow_") else {}
    row = {
        "id": f"msg_{int(change.at.timestamp() * 1e6):014x}_{asset.id}_{asset.sequence:06d}",  # sorts by time
        "asset_id": asset.id,
        "payload": json.dumps(payload),
        "status": "pending",
        "attempts": 0,
        "due_at": time.time(),
    }
    insert = database.insert(deliveries).on_conflict_do_nothing()
    connection.execute(insert, [{**row, "webhook_id": each} for each in listening])


class Webhooks:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def add(self, tenant: str, url: str) -> Webhook:
        secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
        webhook = Webhook(id=f"wh_{secrets.token_hex(8)}", url=url, secret=secret)
        await self._db.execute(webhooks.insert().values(tenant=tenant, **webhook.model_dump()))
        return webhook

    async def of(self, tenant: str) -> list[Webhook]:
        query = select(webhooks.c.id, webhooks.c.url, webhooks.c.enabled).where(webhooks.c.tenant == tenant)
        return [Webhook(**row._asdict()) for row in await self._db.rows(query.order_by(webhooks.c.id))]

    async def remove(self, webhook_id: str) -> None:
        await self._db.execute(delete(webhooks).where(webhooks.c.id == webhook_id))

    async def enable(self, webhook_id: str, enabled: bool) -> None:
        await self._db.execute(update(webhooks).where(webhooks.c.id == webhook_id).values(enabled=enabled))

    async def deliveries(self, webhook_id: str, status: str | None, before: str | None, limit: int) -> list[Delivery]:
        query = select(deliveries).where(deliveries.c.webhook_id == webhook_id).order_by(deliveries.c.id.desc())
        query = query.where(deliveries.c.status == status) if status else query
        query = query.where(deliveries.c.id < before) if before else query
        return [_delivery(row) for row in await self._db.rows(query.limit(limit))]

    async def resend(self, webhook_id: str, delivery_id: str) -> Delivery:
        again = _change(webhook_id, delivery_id).values(status="pending", attempts=0, due_at=time.time(), ended_at=None)
        if not delivery_id.isprintable() or not (rows := await self._db.execute(again.returning(deliveries))):
            raise RushesError(Code.NOT_FOUND, "There is no such delivery.")
        return _delivery(rows[0])

    async def with_work(self) -> list[Webhook]:
        """With their secrets."""
        due = exists().where(deliveries.c.webhook_id == webhooks.c.id, deliveries.c.due_at <= time.time())
        return [
            Webhook(**row._asdict()) for row in await self._db.rows(select(webhooks).where(webhooks.c.enabled, due))
        ]

    async def claim(self, webhook_id: str, count: int, seconds: float) -> list[Delivery]:
        """Deliveries that are due. Other couriers leave them alone for that long."""
        due = (deliveries.c.webhook_id == webhook_id) & (deliveries.c.due_at <= time.time())
        first = select(deliveries.c.id).where(due).order_by(deliveries.c.due_at).limit(count)
        leased = update(deliveries).where(due, deliveries.c.id.in_(first)).values(due_at=time.time() + seconds)
        return [_delivery(row) for row in await self._db.execute(leased.returning(deliveries))]

    async def record(self, webhook_id: str, delivery: Delivery, result: str, taken: bool, retry: float | None) -> None:
        now, ended = time.time(), taken or retry is None
        outcome = {
            "status": "delivered" if taken else "failed" if ended else "pending",
            "attempts": delivery.attempts + 1,
            "last_result": result,
            "due_at": None if ended else now + (retry or 0),
            "ended_at": now if ended else None,
        }
        await self._db.execute(_change(webhook_id, delivery.id).values(outcome))

    async def prune(self) -> None:
        await self._db.execute(delete(deliveries).where(deliveries.c.ended_at < time.time() - _KEPT_SECONDS))


def _change(webhook_id: str, delivery_id: str) -> Any:
    return update(deliveries).where(deliveries.c.webhook_id == webhook_id, deliveries.c.id == delivery_id)


def _delivery(row: Any) -> Delivery:
    due = None if row.due_at is None else datetime.fromtimestamp(row.due_at, UTC)
    return Delivery.model_validate({**row._asdict(), "payload": json.loads(row.payload), "next_attempt_at": due})
