"""The operator's config file: named stores, tenants, policies and watched locations."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, model_validator

from rushes.model.base import Strict, parse, read_yaml
from rushes.model.caller import DEFAULT_TENANT, TenantName
from rushes.model.fleet import QueueName, Scaling
from rushes.model.function import FunctionId
from rushes.model.hosting import Hosted, Models, Reference
from rushes.model.names import Queue
from rushes.model.policy import Policy
from rushes.model.pools import POOL_NAME
from rushes.model.requests import Priority

DEFAULT_STORE = "default"
Name = Annotated[str, Field(pattern=POOL_NAME)]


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


class Cdn(Strict):
    """A cache in front of an origin."""

    provider: Literal["cloudfront", "cloudflare", "fastly", "http"]
    id: str | None = Field(None, pattern=r"^\w+$")  # of the distribution, zone or service
    token_env: str | None = None  # the variable that holds the token
    aws_profile: str | None = None
    url: str | None = Field(None, pattern="^https?://")  # where viewers read it, if not at the origin's public_url
    endpoint: str | None = Field(None, pattern="^https?://")  # where purges go, if not to the usual place
    prefetch_segments: int = Field(3, ge=0)  # of each rendition

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.provider != "http" and not self.id:
            raise ValueError(f"{self.provider} needs the id of the distribution, zone or service")
        if self.provider in ("cloudflare", "fastly") and not self.token_env:
            raise ValueError(f"{self.provider} needs token_env")
        return self


class OriginConfig(S3Access):
    public: str
    public_url: str | None = Field(None, pattern="^https?://")
    cdn: tuple[Cdn, ...] = ()

    @model_validator(mode="after")
    def _caches_have_urls(self) -> Self:
        if not self.public_url and not all(each.url for each in self.cdn):
            raise ValueError("a cdn needs the public_url, or a url of its own")
        return self


class Mirror(OriginConfig):
    retired: bool = False  # it gets nothing new, but takedowns still reach it


class StoreConfig(OriginConfig):
    private: str
    mirrors: dict[Name, Mirror] = {}


class Tenant(Strict):
    stores: tuple[Name, ...] = Field((DEFAULT_STORE,), min_length=1)  # the first serves unless a job names another
    quota: ByteSize | None = None
    pools: tuple[Name, ...] | None = None  # that its profiles may name; by default, any
    best_priority: int = Field(1, ge=1, le=3)  # that it may ask for, since priority goes before fair shares
    policy: Policy | None = None
    profile_policies: dict[str, Policy] = {}


class Rule(Strict):
    match: str
    profile: str = "default"
    priority: Priority = 3


class Watch(S3Access):
    location: str
    tenant: TenantName = DEFAULT_TENANT
    rules: tuple[Rule, ...] = Field((Rule(match="*"),), min_length=1)
    every_seconds: float = Field(60, ge=1)
    settle_seconds: float = Field(30, ge=0, le=86400)
    require_checksum: bool = False
    move_to: str | None = Field(None, pattern=r"^\w[\w .-]*$")  # a folder within the location


class Config(Strict):
    stores: dict[Name, StoreConfig] = {}
    tenants: dict[TenantName, Tenant] = {}
    profile_policies: dict[str, Policy] = {}
    watches: dict[Name, Watch] = {}
    functions: dict[Reference, Hosted] = {}
    models: Models = Field(default_factory=Models)
    scaling: dict[QueueName, Scaling] = {}

    @model_validator(mode="after")
    def _stores_exist(self) -> Self:
        for name, tenant in self.tenants.items():
            if unknown := set(tenant.stores) - {DEFAULT_STORE, *self.stores}:
                raise ValueError(f"tenant {name} names the store {min(unknown)!r}, which is not under `stores`")
        return self

    @property
    def scaling_rules(self) -> dict[str, Scaling]:
        standard = {queue.value: Scaling() for queue in (Queue.CONTROL, Queue.IO, Queue.CPU)}
        slots = {FunctionId.of(reference).queue: hosted.slots for reference, hosted in self.functions.items()}
        hosted = {queue: self.scaling.get(queue, Scaling()).replace(slots=count) for queue, count in slots.items()}
        return standard | self.scaling | hosted

    def tenant(self, name: str) -> Tenant:
        return self.tenants.get(name) or Tenant()

    def policy(self, base: Policy, tenant: str, profile: str) -> Policy:
        """Submitters choose the profile, so what is set for their tenant goes before what is set for it."""
        own = self.tenant(tenant)
        shared = base.overlaid(self.profile_policies.get(profile))
        return shared.overlaid(own.policy).overlaid(own.profile_policies.get(profile))


def load_config(path: Path | None) -> Config:
    return parse(Config, read_yaml(path), path.name) if path else Config()
