"""What functions found in an asset, and the files that they wrote. Both are private, and go when the asset does."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from rushes.model.base import Model
from rushes.model.function import Finding, Findings, Subject
from rushes.model.profile import Trim
from rushes.storage import layout
from rushes.storage.receipts import WIDTH
from rushes.storage.source import Source
from rushes.storage.store import Entry, Missing, Store
from rushes.tasks import bounded

Place = tuple[float, str, int]  # in the order of all: the time, the step, and the number within the step


class _Kept(Model):
    step: str
    function: str
    run: str | None = None
    trim_start: float  # of the edit that the times are of
    findings: list[dict[str, Any]]  # Findings, left plain so that a read makes one model of each and not three


class Ordered(NamedTuple):
    version: str  # changes whenever they do
    findings: list[dict[str, Any]]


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
    return shown((await ordered(store, asset)).findings, await files(store, asset))


async def ordered(store: Store, asset: Subject) -> Ordered:
    async def get(entry: Entry) -> bytes:
        with suppress(Missing):
            return await store.get(entry.key)
        return b""

    steps = await bounded(await store.list(layout.findings(asset.id, asset.generation)), WIDTH, get)
    # A long title has tens of thousands, and other requests should not wait for them.
    return await asyncio.to_thread(_gathered, list(filter(None, steps)), asset.trim)


async def files(store: Store, asset: Subject) -> dict[str, int]:
    found = await store.list(layout.function_files(asset.id, asset.generation))
    return {entry.key.rpartition("/")[2]: entry.size for entry in found}


def place(finding: dict[str, Any]) -> Place:
    return -1 if finding["start"] is None else finding["start"], finding["step"], finding["number"]


def shown(findings: Sequence[dict[str, Any]], sizes: dict[str, int]) -> Findings:
    return Findings.model_validate({"findings": findings, "files": sizes}, extra="ignore")


def file_key(asset: Subject, name: str) -> str:
    return f"{layout.function_files(asset.id, asset.generation)}/{name}"


def _gathered(steps: Sequence[bytes], trim: Trim) -> Ordered:
    found = sorted((finding for step in steps for finding in _retimed(_Kept.from_record(step), trim)), key=place)
    return Ordered(sha256(b"".join([trim.to_json(), *steps])).hexdigest()[:16], found)


def _retimed(kept: _Kept, trim: Trim) -> Iterator[dict[str, Any]]:
    """On the present edit's clock, without those that it has cut off."""
    shift, length = kept.trim_start - trim.start, (trim.end or float("inf")) - trim.start
    for number, finding in enumerate(kept.findings):
        start, end = finding["start"], finding["end"]
        if start is not None:
            start, end = start + shift, None if end is None else end + shift
            if start >= length or (start < 0 and (end is None or end <= 0)):
                continue
            start, end = round(max(0, start), 3), end and round(min(end, length), 3)
        yield finding | {"start": start, "end": end, "step": kept.step, "function": kept.function, "number": number}
