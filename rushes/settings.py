"""Settings, read from RUSHES_* environment variables."""

import getpass
import os
import socket
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import platformdirs
from pydantic import BeforeValidator, ByteSize, Field, NonNegativeFloat, PositiveFloat, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rushes.model.base import Model, explain
from rushes.model.errors import Code, RushesError
from rushes.model.names import DEFAULT_PORT
from rushes.model.pools import HOST_NAME

# The schedule that the Standard Webhooks specification suggests: about three days in all.
_WEBHOOK_RETRIES: list[float] = [5, 300, 1800, *(hours * 3600 for hours in (2, 5, 10, 14, 20, 24))]


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _pairs(value: Any) -> Any:
    return dict(pair.partition("=")[::2] for pair in _split(value)) if isinstance(value, str) else value


class Address(NamedTuple):
    host: str
    port: Annotated[int, Field(ge=1, le=65535)]


def _address(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    host, _, port = value.rpartition(":")
    return host.strip("[]") or "127.0.0.1", port


class LocalStack(Model):
    """How to reach the stack that `rushes up` runs in a home folder."""

    url: str
    token: str
    temporal_address: str
    temporal_ui: str
    grpc_address: str = ""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RUSHES_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("rushes"))
    url: str | None = Field(None, pattern="^https?://")
    token: str | None = None

    catalog: str | None = None
    private_store: str | None = None
    public_store: str | None = None
    public_url: str | None = Field(None, pattern="^https?://")

    allow_networks: Annotated[list[IPv4Network | IPv6Network], NoDecode, BeforeValidator(_split)] = []
    allow_s3_prefixes: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    allow_origins: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    rate_limit: float = Field(200, gt=0)
    webhook_retry_seconds: Annotated[list[NonNegativeFloat], NoDecode, BeforeValidator(_split)] = _WEBHOOK_RETRIES

    config: Path | None = None
    profiles: Path | None = None
    flows: Path | None = None
    policy: Path | None = None

    ffmpeg: Path | None = None
    temporal: Path | None = None
    scratch: Path | None = None
    log_level: str | None = Field(None, pattern=r"(?i)^(debug|info|warning|error)$")
    monitor: Annotated[Address | None, NoDecode, BeforeValidator(_address)] = None

    host: str = Field(default_factory=socket.gethostname, pattern=HOST_NAME, validate_default=False)
    slots: int | None = Field(None, ge=1)
    min_free_memory: ByteSize = ByteSize(2**29)
    min_free_disk: ByteSize = ByteSize(2**30)
    grace_seconds: float = Field(25, ge=0, le=86400)
    queue_rates: Annotated[dict[str, PositiveFloat], NoDecode, BeforeValidator(_pairs)] = {}  # tasks a second
    backlog_limit: int | None = Field(None, ge=1)

    @property
    def catalog_url(self) -> str:
        return self.catalog or f"sqlite:///{self.home / 'catalog.db'}"

    @property
    def profiles_folder(self) -> Path:
        return self.profiles or self.home / "profiles"

    @property
    def flows_folder(self) -> Path:
        return self.flows or self.home / "flows"

    @property
    def scratch_root(self) -> Path:
        return self.scratch or self.home / "scratch"

    @property
    def stack_file(self) -> Path:
        return self.home / "stack.json"

    def local_stack(self) -> LocalStack | None:
        try:
            return LocalStack.model_validate_json(self.stack_file.read_bytes())
        except FileNotFoundError, ValidationError:  # `rushes up` writes it anew
            return None

    def gateway_url(self) -> str:
        stack = None if self.url else self.local_stack()
        return (stack.url if stack else self.url or f"http://127.0.0.1:{DEFAULT_PORT}").rstrip("/")


def local_user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container can run under an id that has no name
        return f"uid {os.getuid()}"


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        raise RushesError(Code.INVALID_REQUEST, f"RUSHES_* settings: {explain(error.errors())}") from None
