"""Signing in at an OpenID provider: the authorization code flow, with PKCE."""

import hmac
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError

from rushes.gateway.console.settings import ConsoleSettings
from rushes.model.caller import Caller
from rushes.model.errors import Code, RushesError

log = structlog.get_logger()


class Provider:
    def __init__(self, settings: ConsoleSettings, callback: str) -> None:
        self._settings, self._callback = settings, callback
        self._client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
            server_metadata_url=f"{str(settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": settings.oidc_scopes, "code_challenge_method": "S256", "timeout": 10},
        )

    async def begin(self) -> tuple[str, str]:
        """Where to send the browser, and what it must bring back. So any replica can finish."""
        with _talking():
            made = await self._client.create_authorization_url(self._callback)
        return made["url"], ".".join(made[name] for name in ("state", "nonce", "code_verifier"))

    async def finish(self, answer: Mapping[str, str], attempt: str) -> Caller:
        state, nonce, verifier = [*attempt.split("."), "", ""][:3]
        if not (nonce and "code" in answer and hmac.compare_digest(state.encode(), answer.get("state", "").encode())):
            raise RushesError(Code.UNAUTHENTICATED)
        expected = {"iss": self._settings.oidc_issuer, "aud": self._settings.oidc_client_id}
        with _talking():
            token = await self._client.fetch_access_token(self._callback, code=answer["code"], code_verifier=verifier)
            options: Any = {name: {"essential": True, "values": [value]} for name, value in expected.items()}
            if not (claims := dict(await self._client.parse_id_token(token, nonce, claims_options=options) or {})):
                raise ValueError("there is no ID token; is openid among the scopes?")
            # Some providers keep the ID token small.
            if not {self._settings.oidc_groups_claim, self._settings.oidc_name_claim} <= set(claims):
                more = await self._client.userinfo(token=token)
                claims = {**more, **claims} if more["sub"] == claims["sub"] else claims
        return caller_of(claims, self._settings)


def caller_of(claims: Mapping[str, Any], settings: ConsoleSettings) -> Caller:
    """The first of the person's groups in the setting gives the tenant. All their groups in it give the roles."""
    groups = claims.get(settings.oidc_groups_claim)
    groups = groups if isinstance(groups, list) else [groups]
    if not (grants := [grant for group, grant in settings.oidc_groups.items() if group in groups]):
        raise RushesError(Code.FORBIDDEN)
    roles = frozenset(role for grant in grants if grant.tenant == grants[0].tenant for role in grant.roles)
    # Anyone can type another's address, and approvals are counted by name.
    unproven = settings.oidc_name_claim == "email" and claims.get("email_verified") in (False, "false")
    name = str(claims["sub"] if unproven else claims.get(settings.oidc_name_claim) or claims["sub"])
    return Caller(name="".join(filter(str.isprintable, name))[:200], tenant=grants[0].tenant, roles=roles)


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except httpx2.HTTPError as error:
        log.warning("the OpenID provider does not answer", cause=str(error))
        raise RushesError(Code.UNAVAILABLE) from error
    except (AuthlibBaseError, JoseError, KeyError, ValueError) as error:
        log.warning("the OpenID provider's answer was refused", cause=repr(error))
        raise RushesError(Code.UNAUTHENTICATED) from error
