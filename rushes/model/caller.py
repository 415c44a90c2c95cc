from enum import StrEnum

from rushes.model.base import Model
from rushes.model.errors import Code, RushesError

DEFAULT_TENANT = "default"


class Role(StrEnum):
    SUBMIT = "submit"
    REVIEW = "review"
    ADMIN = "admin"


class Caller(Model):
    """Who is behind a request."""

    name: str
    tenant: str = DEFAULT_TENANT
    roles: frozenset[Role]

    def may(self, role: Role) -> bool:
        return bool(self.roles & {role, Role.ADMIN})

    def require(self, role: Role) -> None:
        if not self.may(role):
            raise RushesError(Code.FORBIDDEN, f"This needs the {role} role.")
