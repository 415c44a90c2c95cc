"""Clearing away uploads that never became a source, and erasing an asset altogether."""

from rushes.model.asset import Intake
from rushes.storage import layout
from rushes.storage.folder import FolderStore
from rushes.storage.source import Source
from rushes.storage.store import Store
from rushes.storage.stores import Stores
from rushes.tasks import together
lazy from rushes.storage.direct import Direct
lazy from rushes.storage.s3 import S3Store


def direct_upload(store: Store, asset_id: str, generation: int) -> Direct | None:
    """None where the store has no presigned URLs."""
    if isinstance(store, FolderStore):
        return None
    return Direct(store, asset_id, generation) if isinstance(store, S3Store) else None


async def discard_upload(store: Store, asset_id: str, generation: int) -> None:
    """A sealed source stays."""
    if direct := direct_upload(store, asset_id, generation):
        await direct.discard()
    source = Source(store, asset_id, generation)
    if not await source.sealed():
        await store.clear(source.folder)


async def _abort_uploads(store: Store, asset_id: str) -> None:
    await together(*map(store.abort_uploads, (layout.asset(asset_id), layout.quarantined(asset_id))))


async def discard_unfinished(store: Store, asset_id: str, intake: Intake) -> None:
    await _abort_uploads(store, asset_id)
    for generation in range(1, intake.generation + 1):
        # An upload that is whole is a source, even if it was cancelled before it was hashed.
        whole = generation == intake.generation and intake.uploaded
        if not whole or await Source(store, asset_id, generation).sealed():
            await discard_upload(store, asset_id, generation)


async def erase(stores: Stores, asset_id: str, generations: int) -> None:
    """It must have been taken down: this erases the record of where it was published."""
    await _abort_uploads(stores.private, asset_id)
    for generation in range(1, generations + 1):
        await discard_upload(stores.private, asset_id, generation)
    await stores.private.clear(layout.quarantined(asset_id))
    await stores.private.clear(layout.asset(asset_id))
