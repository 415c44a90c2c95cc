"""The lowest rung of a title that is being encoded, as HLS that grows. It is for the reviewer, and is no revision."""

from rushes.media import hls
from rushes.media.outline import encode_series
from rushes.model.plan import Plan
from rushes.model.revision import Product, Receipt, Stored
from rushes.model.work import Kind
from rushes.storage import ahead, layout, receipts
from rushes.storage.source import Source


class Growing:
    """It remembers the receipts that it has read, since a player asks again every few seconds."""

    def __init__(self, source: Source, asset_id: str) -> None:
        self._source, self._asset_id = source, asset_id
        self._receipts: dict[str, Receipt] = {}
        self._files: dict[str, Stored] = {}

    async def file(self, name: str) -> str | Stored | None:
        """A playlist's text, or where a segment lies."""
        if name in self._files:
            return self._files[name]
        store, begun = self._source.store, await ahead.recall(self._source)
        plan = begun and begun.plan and await store.find(layout.plan(self._asset_id, begun.plan), Plan)
        if not plan or not plan.video:
            return None
        finished, ended = [], plan.whole
        for series in (each for each in encode_series(plan) if each.kind != Kind.TEXT):
            for index, folder in enumerate(receipts.folders(self._asset_id, plan, [series])):
                if series.kind == Kind.CHUNK and plan.video.rungs[-1] not in plan.video.rungs_of(
                    plan.video.chunks[index]
                ):
                    continue
                if not (receipt := self._receipts.get(folder) or await receipts.winner(store, folder)):
                    ended = False
                    break
                finished.append(self._receipts.setdefault(folder, receipt))
        made = receipts.merged(finished)
        tracks = tuple(t for t in made.product.tracks if t.kind == "audio" or t.name == plan.video.rungs[-1].name)
        if len(tracks) <= len(plan.sounds):
            return None
        self._files = made.files
        playlist = hls.playlists(plan.replace(texts=()), Product(tracks=tracks), growing=True).get(name)
        return playlist + "#EXT-X-ENDLIST\n" * (ended and name != hls.MASTER) if playlist else made.files.get(name)
