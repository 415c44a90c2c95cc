"""Finished work, kept by key. Each attempt writes under its own prefix, and the first to finish wins."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from pathlib import Path

from rushes.media.recipes import recipe
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan
from rushes.model.revision import Product, Receipt, Stored
from rushes.model.work import Series
from rushes.storage import layout
from rushes.storage.blocks import read_blocks
from rushes.storage.store import Store
from rushes.tasks import bounded

WIDTH = 16


async def winner(store: Store, task: str) -> Receipt | None:
    return await store.find(f"{task}/receipt.json", Receipt)


async def keep(store: Store, task: str, folder: Path, product: Product) -> None:
    """Store a folder of results as one attempt at the task."""
    attempt = f"{task}/{secrets.token_hex(6)}"

    async def upload(path: Path) -> tuple[str, Stored]:
        name, digest = path.relative_to(folder).as_posix(), hashlib.sha256()

        async def blocks() -> AsyncIterator[bytes]:
            async for block in read_blocks(path):
                digest.update(block)
                yield block

        await store.put(f"{attempt}/{name}", blocks())
        return name, Stored(key=f"{attempt}/{name}", size=path.stat().st_size, sha256=digest.hexdigest())

    files = await bounded(sorted(path for path in folder.rglob("*") if path.is_file()), 4, upload)
    await store.create(f"{task}/receipt.json", Receipt(product=product, files=dict(files)).to_json())


def receipt_of(key: str, name: str) -> str:
    """Where the receipt lies of the attempt that made a file."""
    return f"{key.removesuffix(f'/{name}').rpartition('/')[0]}/receipt.json"


def folders(asset_id: str, plan: Plan, series: Iterable[Series]) -> Iterator[str]:
    """Where the tasks' results lie."""
    tasks = ((each.kind, index) for each in series for index in range(each.count))
    return (layout.task(asset_id, recipe(plan, kind, index), kind, index) for kind, index in tasks)


async def gather(store: Store, asset_id: str, plan: Plan, series: Iterable[Series]) -> Receipt:
    """Merge the tasks' receipts in the plan's order, whatever order they finished in."""
    tasks = await asyncio.to_thread(list, folders(asset_id, plan, series))
    return merged(await bounded(tasks, WIDTH, lambda task: store.load(f"{task}/receipt.json", Receipt)))


def merged(receipts: Sequence[Receipt]) -> Receipt:
    files: dict[str, Stored] = {}
    for name, file in (item for receipt in receipts for item in receipt.files.items()):
        # Every chunk writes its rung's init segment, and one of them must serve for all.
        if files.setdefault(name, file).sha256 != file.sha256:
            raise RushesError(Code.BAD_OUTPUT, f"Chunks disagree on {name}. Do all workers run the same ffmpeg?")
    return Receipt(product=Product.merge([receipt.product for receipt in receipts]), files=files)
