from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rushes.model.errors import Code, RushesError
from rushes.settings import Settings
from rushes.storage.folder import FolderStore
from rushes.storage.store import Store


def open_store(location: str) -> Store:
    if location.startswith("s3://"):
        from rushes.storage.s3 import S3Store  # botocore is slow to import

        return S3Store(location)
    return FolderStore(Path(location))


@dataclass(frozen=True)
class Stores:
    private: Store
    public: Store

    @classmethod
    def open(cls, settings: Settings) -> Self:
        private = settings.private_store or str(settings.home / "private")
        public = settings.public_store or str(settings.home / "public")
        if _absolute(private).is_relative_to(_absolute(public)):
            raise RushesError(Code.INVALID_REQUEST, "The private store must not lie inside the public one.")
        return cls(open_store(private), open_store(public))

    async def close(self) -> None:
        await self.private.close()
        await self.public.close()


def _absolute(location: str) -> Path:
    return Path(location) if location.startswith("s3://") else Path(location).resolve()
