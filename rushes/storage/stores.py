from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from rushes.model.config import DEFAULT_STORE, Cdn, S3Access, StoreConfig, load_config
from rushes.model.errors import Code, RushesError
from rushes.model.ids import store_of
from rushes.settings import Settings
from rushes.storage.folder import FolderStore
from rushes.storage.layout import PROTECTED
from rushes.storage.store import Store
lazy from rushes.storage.s3 import S3Store

PUBLIC = "public"


def open_store(location: str, access: S3Access | None = None) -> Store:
    if location.startswith("s3://"):
        return S3Store(location, access)
    return FolderStore(Path(location))


@dataclass(frozen=True)
class Origin:
    """A store that revisions are published to."""

    name: str
    store: Store
    url: str | None = None
    cdns: tuple[Cdn, ...] = ()
    retired: bool = False


@dataclass(frozen=True)
class Stores:
    """The default pair of stores, and the named ones."""

    private: Store
    public: Store
    public_url: str | None = None
    named: Mapping[str, Stores] = field(default_factory=dict)
    origins: Mapping[str, Origin] = field(default_factory=dict)

    @classmethod
    def open(cls, settings: Settings) -> Stores:
        default = StoreConfig(
            private=settings.private_store or str(settings.home / "private"),
            public=settings.public_store or str(settings.home / "public"),
            public_url=settings.public_url,
        )
        configs = {DEFAULT_STORE: default, **load_config(settings.config).stores}
        publics = [each for config in configs.values() for each in (config, *config.mirrors.values())]
        for one, other in product(configs.values(), publics):
            if _place(one.private, one).is_relative_to(_place(other.public, other)):
                raise RushesError(Code.INVALID_REQUEST, "The private store must not lie inside the public one.")
        for name, config in configs.items():
            # Each origin is cleared by its own ledger, which would take the other's files down too.
            places = [_place(each.public, each) for each in (config, *config.mirrors.values())]
            places.append(_place(config.private, config) / PROTECTED)
            if len(set(places)) < len(places):
                raise RushesError(Code.INVALID_REQUEST, f"The store {name!r} has two origins at one location.")
        pairs = {name: cls._pair(config) for name, config in configs.items()}
        return replace(pairs.pop(DEFAULT_STORE), named=pairs)

    @classmethod
    def _pair(cls, config: StoreConfig) -> Stores:
        public = open_store(config.public, config)
        origins = [
            Origin(PUBLIC, public, config.public_url, config.cdn),
            Origin(PROTECTED, open_store(f"{config.private.rstrip('/')}/{PROTECTED}", config)),
            *(
                Origin(f"mirror-{name}", open_store(each.public, each), each.public_url, each.cdn, each.retired)
                for name, each in config.mirrors.items()
            ),
        ]
        private = open_store(config.private, config)
        return cls(private, public, config.public_url, origins={origin.name: origin for origin in origins})

    def of(self, asset_id: str) -> Stores:
        name = store_of(asset_id)
        if name != DEFAULT_STORE and name not in self.named:
            raise RushesError(Code.STORAGE_ERROR, f"The store {name!r} is not in this process's RUSHES_CONFIG.")
        return self.named.get(name, self)

    def published_url(self, asset_id: str, gateway_url: str) -> str:
        """Where viewers read the asset's public store."""
        own = self.named.get(store_of(asset_id), self).public_url
        return (own or f"{gateway_url}/media").rstrip("/")

    async def close(self) -> None:
        for pair in (self, *self.named.values()):
            for store in {pair.private, pair.public, *(origin.store for origin in pair.origins.values())}:
                await store.close()


def _place(location: str, access: S3Access) -> Path:
    """For comparing locations, however they are written."""
    return Path(f"s3:{access.endpoint}", location) if location.startswith("s3://") else Path(location).resolve()
