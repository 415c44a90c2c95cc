"""The commands for a tenant's usage and webhooks."""

from typing import Annotated

import typer

from rushes.cli.frame import Json, answer, command, connect

app = typer.Typer()
app.add_typer(webhooks := typer.Typer(help="Calls on each change of state.", no_args_is_help=True), name="webhooks")
WebhookId = Annotated[str, typer.Argument(metavar="WEBHOOK")]


@app.command()
@command
async def usage(as_json: Json = False) -> None:
    """Show what the tenant stores."""
    async with connect() as client:
        used = await client.usage()
    quota = "" if used.quota_bytes is None else f" of {used.quota_bytes:,}"
    lines = [f"{used.stored_bytes:,}{quota} bytes, {used.media_seconds / 60:,.1f} minutes"]
    answer(used, lines + [f"{count:>8,} {state}" for state, count in used.assets.items()], as_json)


@webhooks.command()
@command
async def add(url: str, as_json: Json = False) -> None:
    """Add a receiver. Its signing secret is shown only now."""
    async with connect() as client:
        webhook = await client.create_webhook(url)
    answer(webhook, [f"id      {webhook.id}", f"secret  {webhook.secret}"], as_json)


@webhooks.command("list")
@command
async def list_webhooks(as_json: Json = False) -> None:
    """List the receivers."""
    async with connect() as client:
        found = await client.webhooks()
    answer(found, (f"{each.id}  {'on ' if each.enabled else 'off'}  {each.url}" for each in found), as_json)


@webhooks.command()
@command
async def remove(webhook_id: WebhookId, as_json: Json = False) -> None:
    """Remove a receiver, and what was still to be sent to it."""
    async with connect() as client:
        await client.delete_webhook(webhook_id)
    answer({"id": webhook_id, "deleted": True}, [f"Removed {webhook_id}."], as_json)


@webhooks.command()
@command
async def deliveries(
    webhook_id: WebhookId,
    status: Annotated[str | None, typer.Option(metavar="pending|delivered|failed")] = None,
    as_json: Json = False,
) -> None:
    """List a receiver's latest hundred messages."""
    async with connect() as client:
        found = (await client.deliveries(webhook_id, status)).deliveries
    answer(found, (f"{d.id}  {d.payload['type']:<18} {d.status:<10} {d.last_result or ''}" for d in found), as_json)


@webhooks.command()
@command
async def resend(webhook_id: WebhookId, delivery: str, as_json: Json = False) -> None:
    """Send a message again."""
    async with connect() as client:
        queued = await client.resend(webhook_id, delivery)
    answer(queued, [f"{queued.id}  {queued.status}"], as_json)
