"""`rushes keys`, for the operator: these work on the catalog itself, so they can make a tenant's first key."""

import secrets
from typing import Annotated

import typer

from rushes.cli.frame import Json, answer, command
lazy from rushes.catalog.catalog import Catalog
lazy from rushes.catalog.keys import Keys
lazy from rushes.model.base import parse
lazy from rushes.model.caller import Caller
lazy from rushes.settings import load_settings

app = typer.Typer(help="API keys. Run these where the catalog can be reached.", no_args_is_help=True)


async def _keys() -> Keys:
    return (await Catalog.open(load_settings().catalog_url)).keys


@app.command()
@command
async def create(
    role: Annotated[list[str], typer.Option(metavar="submit|review|delegate|admin", help="Can be repeated.")],
    tenant: str = "default",
    name: Annotated[str, typer.Option(help="Recorded with the key's decisions.")] = "",
    rate_limit: Annotated[float | None, typer.Option(help="Requests a second. By default, RUSHES_RATE_LIMIT.")] = None,
    as_json: Json = False,
) -> None:
    """Make a token. It is shown only now."""
    fields = {"name": name or f"key-{secrets.token_hex(4)}", "tenant": tenant, "roles": role, "rate_limit": rate_limit}
    key = await (await _keys()).issue(parse(Caller, fields, "key"))
    answer(key, [key.token or ""], as_json)


@app.command("list")
@command
async def list_keys(tenant: str | None = None, as_json: Json = False) -> None:
    """List keys, without their tokens."""
    keys = await (await _keys()).of(tenant)
    roles = {key.id: "revoked" if key.revoked_at else ",".join(sorted(key.roles)) for key in keys}
    answer(keys, (f"{key.id}  {key.tenant:<16} {roles[key.id]:<24} {key.name}" for key in keys), as_json)


@app.command()
@command
async def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], as_json: Json = False) -> None:
    """Revoke a key, and the tickets that it has issued."""
    key = await (await _keys()).revoke(key_id, None)
    answer(key, [f"Revoked {key.name}."], as_json)
