"""The console's settings, read from RUSHES_* environment variables."""

from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from rushes.model.base import Strict, explain
from rushes.model.caller import DEFAULT_TENANT, Caller, Role
from rushes.model.errors import Code, RushesError

# Codes and tokens travel to the issuer, so plain HTTP is only for a provider on this machine.
_ISSUER = r"^(https://|http://(127\.0\.0\.1|localhost|\[::1\])([:/]|$))"


class Grant(Strict):
    """What the members of a group may do. A bare list is the roles, in the default tenant."""

    roles: frozenset[Role] = Field(min_length=1)
    tenant: str = DEFAULT_TENANT

    @model_validator(mode="before")
    @classmethod
    def _from_roles(cls, value: Any) -> Any:
        return {"roles": value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _makes_a_caller(self) -> Self:
        Caller(name="", tenant=self.tenant, roles=self.roles)
        return self


class ConsoleSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RUSHES_", env_ignore_empty=True)

    session_seconds: int = Field(12 * 3600, ge=1)
    claim_seconds: float = Field(120, ge=1)
    undo_seconds: float = Field(5, ge=0, le=30)
    temporal_ui: str | None = Field(None, pattern="^https?://")

    oidc_issuer: str | None = Field(None, pattern=_ISSUER)
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_scopes: str = "openid email profile"
    oidc_name_claim: str = "email"
    oidc_groups_claim: str = "groups"
    oidc_groups: dict[str, Grant] = {}

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.oidc_issuer and not (self.oidc_client_id and self.oidc_groups):
            raise ValueError("oidc_issuer needs oidc_client_id and oidc_groups")
        return self


def load_console_settings() -> ConsoleSettings:
    try:
        return ConsoleSettings()
    except ValidationError as error:
        raise RushesError(Code.INVALID_REQUEST, f"RUSHES_* settings: {explain(error.errors())}") from None
    except SettingsError:
        raise RushesError(Code.INVALID_REQUEST, "RUSHES_OIDC_GROUPS must be a JSON object.") from None
