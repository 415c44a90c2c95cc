"""What the pipeline noticed about a revision, for the reviewer."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import groupby

from rushes.media.outline import encode_series
from rushes.model.asset import Asset
from rushes.model.console import Finding, Inspection
from rushes.model.plan import Plan, VideoPlan
from rushes.model.revision import Thumbnail
from rushes.model.work import Kind
from rushes.storage import layout, receipts, revisions
from rushes.storage.store import Missing, Store

_BLANK = 2  # of 255: the spread of a thumbnail's greys, at which it shows nothing
_KEPT = 256


class Inspector:
    def __init__(self) -> None:
        self._seen: OrderedDict[tuple[str, str], Inspection] = OrderedDict()

    async def inspect(self, store: Store, asset: Asset) -> Inspection:
        whole = [Finding(kind="note", label=note) for note in asset.notes]
        found = await self._of_revision(store, asset.id, asset.revision) if asset.revision else Inspection(findings=[])
        return found.replace(findings=whole + found.findings)

    async def _of_revision(self, store: Store, asset_id: str, revision: str) -> Inspection:
        if known := self._seen.get((asset_id, revision)):
            return known
        try:
            plan = await store.load(layout.plan(asset_id, (await revisions.load(store, asset_id, revision)).plan), Plan)
            chunks = [series for series in encode_series(plan) if series.kind == Kind.CHUNK]
            thumbnails = (await receipts.gather(store, asset_id, plan, chunks)).product.thumbnails
        except Missing:
            return Inspection(findings=[Finding(kind="note", label="This revision's findings are no longer kept.")])
        findings = list(blank_stretches(thumbnails, plan.video)) if plan.video else []
        self._seen[asset_id, revision] = found = Inspection(findings=findings, source=_source(plan), tags=plan.tags)
        if len(self._seen) > _KEPT:
            self._seen.popitem(last=False)
        return found


def blank_stretches(thumbnails: Sequence[Thumbnail], video: VideoPlan) -> Iterator[Finding]:
    """As fine as the storyboard: each thumbnail stands for the time up to the next."""
    times = [float(frame / video.rate) for frame in (*(each.frame for each in thumbnails), video.boundaries[-1])]
    for blank, group in groupby(range(len(thumbnails)), lambda index: thumbnails[index].contrast <= _BLANK):
        if blank and (run := list(group)):
            yield Finding(kind="blank", label="Blank picture", start=times[run[0]], end=times[run[-1] + 1])


def _source(plan: Plan) -> dict[str, str]:
    facts = {}
    if picture := plan.video and plan.video.picture:
        facts["Scan"] = f"{'Interlaced' if picture.interlaced else 'Progressive'}, {'HDR' if picture.hdr else 'SDR'}"
    sounds = (f"{sound.channels} ch, {sound.sample_rate / 1000:g} kHz" for sound in plan.sounds)
    return facts | {"Sound": "; ".join(sounds) or "None"}
