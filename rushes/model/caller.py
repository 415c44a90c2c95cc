from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from rushes.model.base import Model
from rushes.model.errors import Code, RushesError

DEFAULT_TENANT = "default"
TenantName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$")]  # Temporal's fairness key


class Role(StrEnum):
    SUBMIT = "submit"
    REVIEW = "review"
    DELEGATE = "delegate"  # may name the person it acts for
    ADMIN = "admin"


class Caller(Model):
    """Who is behind a request."""

    name: str
    tenant: TenantName = DEFAULT_TENANT
    roles: frozenset[Role]
    rate_limit: float | None = Field(None, gt=0)  # requests a second, if not the gateway's default
    key_id: str = ""
    person: str | None = Field(None, exclude=True)
    ticket_for: tuple[str, int] | None = Field(None, exclude=True)  # the one asset and generation that it may upload
    session: str | None = Field(None, exclude=True)  # its id, if the request comes from the console

    @property
    def actor(self) -> str:
        return f"{self.person} (via {self.name})" if self.person else self.name

    @property
    def is_operator(self) -> bool:
        """Queues and Temporal UI show every tenant's work, so they are for the operator's own tenant."""
        return self.tenant == DEFAULT_TENANT

    def may(self, role: Role) -> bool:
        return bool(self.roles & {role, Role.ADMIN})

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise RushesError(Code.FORBIDDEN, f"This needs the {role} role.")


class Key(Model):
    id: str
    name: str
    tenant: str
    roles: frozenset[Role]
    rate_limit: float | None = None
    created_at: datetime
    revoked_at: datetime | None = None
    token: str | None = None  # shown once, when the key is made


class Claim(Model):
    """One person is reviewing the asset, and until it expires nobody else can decide."""

    actor: str
    mine: bool
    expires_at: datetime
