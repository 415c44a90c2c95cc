"""What encoding makes: products of single tasks, and the revision that gathers them."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Literal, Self

from rushes.model.base import Model

_NOTES = 20  # they go into the history, and a damaged title has one for each chunk


class Segment(Model):
    name: str
    ticks: int
    size: int


class Track(Model):
    """A rendition, or the part of it that one task made."""

    name: str
    kind: Literal["video", "audio"]
    codecs: str
    timescale: int
    segments: tuple[Segment, ...]

    def seconds(self, segment: Segment) -> Fraction:
        return Fraction(segment.ticks, self.timescale)


class Thumbnail(Model):
    frame: int
    sheet: str
    box: tuple[int, int, int, int]
    contrast: int


class Score(Model):
    """Sums over frames, so that chunks add up."""

    rung: str
    frames: int
    ssim: float
    error: float  # mean squared, of the peak value


class Product(Model):
    """What a task says about the files that it wrote."""

    tracks: tuple[Track, ...] = ()
    ts_tracks: tuple[Track, ...] = ()
    thumbnails: tuple[Thumbnail, ...] = ()
    scores: tuple[Score, ...] = ()
    entries: dict[str, str] = {}
    private: tuple[str, ...] = ()  # files that are never published
    notes: tuple[str, ...] = ()

    @classmethod
    def merge(cls, products: Sequence[Product]) -> Self:
        return cls(
            tracks=_join(track for product in products for track in product.tracks),
            ts_tracks=tuple(track for product in products for track in product.ts_tracks),
            thumbnails=tuple(thumbnail for product in products for thumbnail in product.thumbnails),
            scores=tuple(score for product in products for score in product.scores),
            entries={kind: name for product in products for kind, name in product.entries.items()},
            private=tuple(name for product in products for name in product.private),
            notes=tuple(dict.fromkeys(note for product in products for note in product.notes))[:_NOTES],
        )


def _join(pieces: Iterable[Track]) -> tuple[Track, ...]:
    by_name: dict[str, list[Track]] = {}
    for piece in pieces:
        by_name.setdefault(piece.name, []).append(piece)
    return tuple(
        parts[0].replace(segments=tuple(segment for part in parts for segment in part.segments))
        for parts in by_name.values()
    )


class Stored(Model):
    key: str
    size: int
    sha256: str


class Receipt(Model):
    """A finished attempt at a task, or several of them merged."""

    product: Product
    files: dict[str, Stored]


class Revision(Model):
    """An immutable list of winning files, named by its fingerprint."""

    source_sha256: str
    plan: str
    files: dict[str, Stored]
    entries: dict[str, str]
    private: tuple[str, ...]
