"""What the pipeline noticed about a revision, for the reviewer."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from cachetools import LRUCache

from rushes.model.asset import Asset
from rushes.model.console import Inspection
from rushes.model.function import Finding
from rushes.model.plan import Plan, VideoPlan
from rushes.model.revision import Receipt, Revision, Thumbnail
from rushes.storage import layout, revisions
from rushes.storage.receipts import WIDTH, receipt_of
from rushes.storage.store import Missing, Store
from rushes.tasks import bounded

_BLANK = 2  # of 255: the spread of a thumbnail's greys, at which it shows nothing
_KEPT = 256


class Inspector:
    def __init__(self) -> None:
        self._seen = LRUCache[tuple[str, str], Inspection](_KEPT)

    async def inspect(self, store: Store, asset: Asset) -> Inspection:
        whole = [Finding(kind="note", message=note[:1000]) for note in asset.notes]
        found = await self._of_revision(store, asset.id, asset.revision) if asset.revision else Inspection(findings=[])
        return found.replace(findings=[*whole, *found.findings])

    async def _of_revision(self, store: Store, asset_id: str, revision: str) -> Inspection:
        if known := self._seen.get((asset_id, revision)):
            return known
        try:
            made = await revisions.load(store, asset_id, revision)
            plan, thumbnails = await store.load(layout.plan(asset_id, made.plan), Plan), await _thumbnails(store, made)
        except Missing:
            return Inspection(findings=[Finding(kind="note", message="This revision's findings are no longer kept.")])
        findings = list(blank_stretches(thumbnails, plan.video)) if plan.video else []
        self._seen[asset_id, revision] = found = Inspection(findings=findings, source=_source(plan), tags=plan.tags)
        return found


async def _thumbnails(store: Store, revision: Revision) -> list[Thumbnail]:
    """The receipts are found from the files, since a later release can give the plan's tasks other names."""
    keys = {receipt_of(file.key, name) for name, file in revision.files.items() if name.startswith("storyboard/")}
    found = await bounded(keys, WIDTH, lambda key: store.load(key, Receipt))
    return sorted((each for receipt in found for each in receipt.product.thumbnails), key=lambda each: each.frame)


def blank_stretches(thumbnails: Sequence[Thumbnail], video: VideoPlan) -> Iterator[Finding]:
    """As fine as the storyboard: each thumbnail stands for the time up to the next."""
    times = [float(frame / video.rate) for frame in (*(each.frame for each in thumbnails), video.boundaries[-1])]
    for blank, group in groupby(range(len(thumbnails)), lambda index: thumbnails[index].contrast <= _BLANK):
        if blank and (run := list(group)):
            start, end = times[run[0]], times[run[-1] + 1]
            yield Finding(kind="blank", message="Blank picture", start=start, end=end, severity="warning")


def _source(plan: Plan) -> dict[str, str]:
    facts = {}
    if picture := plan.video and plan.video.picture:
        facts["Scan"] = f"{'Interlaced' if picture.interlaced else 'Progressive'}, {'HDR' if picture.hdr else 'SDR'}"
    sounds = (f"{sound.channels} ch, {sound.sample_rate / 1000:g} kHz" for sound in plan.sounds)
    return facts | {"Sound": "; ".join(sounds) or "None"}
