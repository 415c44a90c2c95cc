"""What functions found in an asset, and the files that they wrote. Both are private, and go when the asset does."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any

from rushes.model.base import Model
from rushes.model.function import Finding, Findings, Subject
from rushes.model.profile import Trim
from rushes.storage import layout
from rushes.storage.receipts import WIDTH
from rushes.storage.source import Source
from rushes.storage.store import Missing, Store
from rushes.tasks import bounded, together


class _Kept(Model):
    step: str
    function: str
    run: str | None = None
    trim_start: float  # of the edit that the times are of
    findings: list[dict[str, Any]]  # Findings, left plain so that a read makes one model of each and not three


async def keep(
    store: Store, asset: Subject, step: str, function: str, findings: Sequence[Finding], run: str | None
) -> None:
    """They replace what the same step found before."""
    key = f"{layout.findings(asset.id, asset.generation)}/{sha256(step.encode()).hexdigest()[:32]}.json"
    if findings:
        plain = [each.model_dump() for each in findings]
        kept = _Kept(step=step, function=function, run=run, trim_start=asset.trim.start, findings=plain)
        await store.put(key, kept.to_json())
    else:
        await store.delete([key])


async def forget_runs(store: Store, asset_id: str, generation: int, runs: Collection[str]) -> None:
    async def forget(key: str) -> None:
        if (kept := await store.find(key, _Kept)) and kept.run in runs:
            await store.delete([key])

    await bounded((entry.key for entry in await store.list(layout.findings(asset_id, generation))), WIDTH, forget)


async def forget_if_erased(store: Store, asset: Subject) -> None:
    """A call can end after its asset was deleted, and must not leave a transcript behind."""
    if not (asset.source or asset.revision):
        return
    if asset.source and await Source(store, asset.id, asset.source.generation).sealed():
        return
    with suppress(Missing):
        if asset.revision and await store.size(layout.revision(asset.id, asset.revision)):
            return
    for folder in (layout.findings, layout.function_files):
        await store.clear(folder(asset.id, asset.generation))


async def read(store: Store, asset: Subject) -> Findings:
    steps, files = await together(
        store.list(layout.findings(asset.id, asset.generation)),
        store.list(layout.function_files(asset.id, asset.generation)),
    )
    kept = await bounded(steps, WIDTH, lambda entry: store.find(entry.key, _Kept))
    sizes = {entry.key.rpartition("/")[2]: entry.size for entry in files}
    # A long title has tens of thousands, and other requests should not wait for them.
    return await asyncio.to_thread(_gathered, filter(None, kept), asset.trim, sizes)


def file_key(asset: Subject, name: str) -> str:
    return f"{layout.function_files(asset.id, asset.generation)}/{name}"


def _gathered(steps: Iterable[_Kept], trim: Trim, files: dict[str, int]) -> Findings:
    found = [finding for kept in steps for finding in _retimed(kept, trim)]
    found.sort(key=lambda each: (-1 if each["start"] is None else each["start"], each["step"]))
    return Findings.model_validate({"findings": found, "files": files}, extra="ignore")


def _retimed(kept: _Kept, trim: Trim) -> Iterator[dict[str, Any]]:
    """On the present edit's clock, without those that it has cut off."""
    shift, length = kept.trim_start - trim.start, (trim.end or float("inf")) - trim.start
    for finding in kept.findings:
        start, end = finding["start"], finding["end"]
        if start is not None:
            start, end = start + shift, None if end is None else end + shift
            if start >= length or (start < 0 and (end is None or end <= 0)):
                continue
            start, end = round(max(0, start), 3), end and round(min(end, length), 3)
        yield finding | {"start": start, "end": end, "step": kept.step, "function": kept.function}
