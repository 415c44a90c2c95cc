"""The operator's config file: named stores, tenants, policies and watched locations."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, model_validator

from rushes.model.base import Strict, parse, read_yaml
from rushes.model.caller import DEFAULT_TENANT
from rushes.model.policy import Policy
from rushes.model.requests import Priority

DEFAULT_STORE = "default"
Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,31}$")]


class S3Access(Strict):
    """How to reach a bucket. What is left out comes from the AWS_* variables."""

    provider: Literal["aws", "minio", "r2"] | None = None
    endpoint: str | None = Field(None, pattern="^https?://")
    upload_endpoint: str | None = Field(None, pattern="^https?://")  # where uploaders reach it, if elsewhere
    region: str | None = None
    aws_profile: str | None = None  # credentials stay in AWS's own files

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.provider in ("minio", "r2") and not self.endpoint:
            raise ValueError(f"{self.provider} needs an endpoint")
        return self


class StoreConfig(S3Access):
    private: str
    public: str
    public_url: str | None = None


class Tenant(Strict):
    stores: tuple[Name, ...] = Field((DEFAULT_STORE,), min_length=1)  # the first serves unless a job names another
    quota: ByteSize | None = None
    policy: Policy | None = None
    profile_policies: dict[str, Policy] = {}


class Rule(Strict):
    match: str
    profile: str = "default"
    priority: Priority = 3


class Watch(S3Access):
    location: str
    tenant: str = DEFAULT_TENANT
    rules: tuple[Rule, ...] = Field((Rule(match="*"),), min_length=1)
    every_seconds: float = Field(60, ge=1)
    settle_seconds: float = Field(30, ge=0, le=86400)
    require_checksum: bool = False
    move_to: str | None = Field(None, pattern=r"^\w[\w .-]*$")  # a folder within the location


class Config(Strict):
    stores: dict[Name, StoreConfig] = {}
    tenants: dict[str, Tenant] = {}
    profile_policies: dict[str, Policy] = {}
    watches: dict[Name, Watch] = {}

    @model_validator(mode="after")
    def _stores_exist(self) -> Self:
        for name, tenant in self.tenants.items():
            if unknown := set(tenant.stores) - {DEFAULT_STORE, *self.stores}:
                raise ValueError(f"tenant {name} names the store {min(unknown)!r}, which is not under `stores`")
        return self

    def tenant(self, name: str) -> Tenant:
        return self.tenants.get(name) or Tenant()

    def policy(self, base: Policy, tenant: str, profile: str) -> Policy:
        """Submitters choose the profile, so what is set for their tenant goes before what is set for it."""
        own = self.tenant(tenant)
        shared = base.overlaid(self.profile_policies.get(profile))
        return shared.overlaid(own.policy).overlaid(own.profile_policies.get(profile))


def load_config(path: Path | None) -> Config:
    return parse(Config, read_yaml(path), path.name) if path else Config()
