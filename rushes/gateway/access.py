"""From a token to a caller: API keys, sessions, upload tickets, rate limits, and acting for a person."""

import hmac
import math
import re
import time
from datetime import datetime
from urllib.parse import unquote

from rushes.catalog.keys import Keys
from rushes.model.asset import Asset
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RateLimited, RushesError

IN_SESSION = "session"  # stands where a preview's signature would
_SIGNED = re.compile(r".*?(/preview/[^/]+/[^/]+)/[^/]+/")
_TICKET = "rt_"
_BURST_SECONDS = 2
_LONGEST_NAME = 200


class Access:
    def __init__(self, keys: Keys, secret: str, rate_limit: float) -> None:
        self._keys, self._secret, self._rate_limit = keys, secret.encode(), rate_limit
        self._spent_until: dict[str, float] = {}

    async def caller(self, token: str | None, on_behalf_of: str | None = None) -> Caller:
        """`on_behalf_of` is percent-encoded, because headers carry only ASCII."""
        caller = await self._keys.caller(token or "")
        self._spend(caller.key_id, caller)
        if not on_behalf_of:
            return caller
        caller.require(Role.DELEGATE)
        if not (person := unquote(on_behalf_of)).isprintable() or len(person) > _LONGEST_NAME:
            raise RushesError(Code.INVALID_REQUEST, f"A person's name is one line of {_LONGEST_NAME} letters at most.")
        return caller.replace(person=person)

    async def visitor(self, cookie: str, metered: bool = True) -> Caller:
        """The person behind a console session. A page full of pictures is not `metered`."""
        caller = await self._keys.sessions.caller(cookie)
        await self.confirm(caller.replace(session=None))
        if metered:
            self._spend(caller.key_id or f"{caller.tenant}/{caller.name}", caller)
        return caller

    async def uploader(self, token: str | None) -> Caller:
        """As `caller`, and also the holder of a ticket. Nothing but uploads may take this one."""
        if not token or not token.startswith(_TICKET):
            return await self.caller(token)
        terms, _, signature = token.removeprefix(_TICKET).rpartition(".")
        if not token.isascii() or not hmac.compare_digest(signature, self._sign(terms)):
            raise RushesError(Code.UNAUTHENTICATED)
        asset_id, generation, key_id, expiry = terms.split(".")
        if float(expiry) < time.time():
            raise RushesError(Code.UNAUTHENTICATED, "The ticket has expired.")
        issuer = await self._keys.holder(key_id)  # so a ticket is revoked with its key
        self._spend(f"{key_id}/tickets", issuer)  # browsers cannot use up their backend's allowance
        return issuer.replace(roles=frozenset(), ticket_for=(asset_id, int(generation)))

    async def confirm(self, caller: Caller) -> None:
        """For requests that last: the key may have been revoked since, or the session ended."""
        if caller.key_id:
            await self._keys.holder(caller.key_id)
        if caller.session:
            await self._keys.sessions.holder(caller.session)

    def ticket(self, caller: Caller, asset: Asset, expiry: datetime) -> str:
        terms = f"{asset.id}.{asset.intake.generation}.{caller.key_id}.{int(expiry.timestamp())}"
        return f"{_TICKET}{terms}.{self._sign(terms)}"

    def _sign(self, terms: str) -> str:
        return hmac.digest(self._secret, terms.encode(), "sha256").hex()

    def _spend(self, account: str, caller: Caller) -> None:
        """Each request moves the account's clock on by its share of a second. It may run ahead by a burst."""
        now, cost = time.monotonic(), 1 / (caller.rate_limit or self._rate_limit)
        spent = max(now, self._spent_until.get(account, now))
        if (wait := spent - now - max(0, _BURST_SECONDS - cost)) > 0:
            raise RateLimited(math.ceil(wait))
        self._spent_until[account] = spent + cost


def unsigned(preview: dict[str, str]) -> dict[str, str]:
    """The URLs for a session, which are of no use to anyone else."""
    return {kind: _SIGNED.sub(rf"\1/{IN_SESSION}/", url, count=1) for kind, url in preview.items()}
