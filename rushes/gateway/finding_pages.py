"""An asset's findings, page by page. They are stored by step, so any page needs them all, read and sorted."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_left
from itertools import accumulate
from typing import Self

from cachetools import TTLCache

from rushes.model.base import Model
from rushes.model.errors import Code, RushesError
from rushes.model.function import Findings, FindingsQuery, Subject
from rushes.storage import findings
from rushes.storage.store import Store

_PAGE_BYTES = 3 * 2**20  # a gRPC client takes 4 MiB, unless it is told otherwise
_BESIDE_TEXT = 200  # bytes of a finding, at most
_KEPT, _KEPT_SECONDS = 200_000, 60  # findings, for the pages that follow


class _Cursor(Model):
    version: str
    place: findings.Place  # of the next finding, so it holds even if others have come or gone

    def text(self) -> str:
        return urlsafe_b64encode(self.to_json()).decode().rstrip("=")

    @classmethod
    def read(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(urlsafe_b64decode(f"{text}=="))
        except ValueError:
            raise RushesError(Code.INVALID_REQUEST, "cursor: it is not from a page of findings.") from None


class FindingPages:
    def __init__(self) -> None:
        self._kept: TTLCache[tuple[str, str], findings.Ordered] = TTLCache(
            _KEPT, _KEPT_SECONDS, getsizeof=lambda ordered: min(len(ordered.findings), _KEPT)
        )

    async def page(self, store: Store, asset: Subject, query: FindingsQuery) -> Findings:
        cursor = _Cursor.read(query.cursor) if query.cursor else None
        ordered = (cursor and self._kept.get((asset.id, cursor.version))) or await findings.ordered(store, asset)
        first = bisect_left(ordered.findings, cursor.place, key=findings.place) if cursor else 0
        wanted = ordered.findings[first : first + query.limit]
        sizes = accumulate(len((each["message"] + each["step"]).encode()) + _BESIDE_TEXT for each in wanted)
        end = first + sum(size <= _PAGE_BYTES for size in sizes)
        page = findings.shown(ordered.findings[first:end], {} if cursor else await findings.files(store, asset))
        if end == len(ordered.findings):
            self._kept.pop((asset.id, ordered.version), None)
            return page
        self._kept[asset.id, ordered.version] = ordered
        return page.replace(cursor=_Cursor(version=ordered.version, place=findings.place(ordered.findings[end])).text())
