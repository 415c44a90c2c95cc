"""What functions found in an asset, and the files that they wrote. Both are private, and go when the asset does."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

from rushes.model.base import Model
from rushes.model.function import Finding, Findings, Noted, Subject
from rushes.model.profile import Trim
from rushes.storage import layout
from rushes.storage.receipts import WIDTH
from rushes.storage.source import Source
from rushes.storage.store import Missing, Store
from rushes.tasks import bounded, together


class _Kept(Model):
    step: str
    function: str
    trim_start: float  # of the edit that the times are of
    findings: Sequence[Finding]


async def keep(store: Store, asset: Subject, step: str, function: str, findings: Sequence[Finding]) -> None:
    """They replace what the same step found before."""
    key = f"{layout.findings(asset.id, asset.generation)}/{sha256(step.encode()).hexdigest()[:32]}.json"
    if findings:
        kept = _Kept(step=step, function=function, trim_start=asset.trim.start, findings=findings)
        await store.put(key, kept.to_json())
    else:
        await store.delete([key])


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
    found = [
        Noted(step=kept.step, function=kept.function, **dict(moved))
        for kept in await bounded(steps, WIDTH, lambda entry: store.find(entry.key, _Kept))
        if kept
        for finding in kept.findings
        if (moved := _retimed(finding, kept.trim_start, asset.trim))
    ]
    found.sort(key=lambda each: (-1 if each.start is None else each.start, each.step))
    return Findings(findings=found, files={entry.key.rpartition("/")[2]: entry.size for entry in files})


def file_key(asset: Subject, name: str) -> str:
    return f"{layout.function_files(asset.id, asset.generation)}/{name}"


def _retimed(finding: Finding, was: float, trim: Trim) -> Finding | None:
    """On the present edit's clock. None if that has cut it off."""
    if finding.start is None:
        return finding
    shift, length = was - trim.start, (trim.end or float("inf")) - trim.start
    start, end = finding.start + shift, None if finding.end is None else finding.end + shift
    if start >= length or (start < 0 and (end is None or end <= 0)):
        return None
    return finding.replace(start=round(max(0, start), 3), end=end and round(min(end, length), 3))
