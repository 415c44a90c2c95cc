"""Filling a source from a URL, resuming where an earlier attempt stopped."""

from collections.abc import AsyncIterator, Callable

from rushes.model import limits
from rushes.model.asset import Intake
from rushes.model.base import Model
from rushes.model.errors import Code, RushesError
from rushes.storage.guard import Guard
from rushes.storage.remote import Download, download
from rushes.storage.source import Digest, Source


class Origin(Model):
    """What the stored parts were fetched from."""

    link: str
    size: int | None
    validator: str | None


async def fetch(
    source: Source, link: str, intake: Intake, guard: Guard, on_progress: Callable[[float], None]
) -> Digest:
    """Fetch the rest of the source, and return the hashes of all of it."""
    url = (await source.store.get(link)).decode()
    digest = await source.digest(bool(intake.md5), lambda _: None)
    while True:
        before = digest.size
        try:
            await _continue(source, url, link, intake, guard, digest, on_progress)
            return digest
        except RushesError as error:
            # A connection that keeps breaking costs no attempts for as long as it delivers.
            if error.code != Code.SOURCE_UNREACHABLE or digest.size == before:
                raise


async def _continue(
    source: Source,
    url: str,
    link: str,
    intake: Intake,
    guard: Guard,
    digest: Digest,
    on_progress: Callable[[float], None],
) -> None:
    key = f"{source.folder}/origin.json"
    known = await source.store.find(key, Origin) if digest.size else None
    if known and known.size == digest.size:
        return
    # A range is safe only if something will tell when its bytes belong to another file.
    same_link = known is not None and known.link == link and known.validator is not None
    offset = digest.size if same_link or intake.sha256 or intake.md5 else 0
    async with download(url, offset, guard) as reply:
        origin = Origin(link=link, size=reply.size, validator=reply.validator)
        if reply.size and reply.size > limits.SOURCE_BYTES:
            raise RushesError(Code.OVER_LIMIT, f"The file is over {limits.SOURCE_BYTES // 2**40} TiB.")
        _check_room(reply.size or 0, intake)
        if known and reply.offset and (known != origin if same_link else known.size != origin.size):
            raise RushesError(Code.SOURCE_CHANGED)
        if reply.offset not in (0, digest.size):
            raise RushesError(Code.SOURCE_REFUSED, "The source's server sent another range than was asked for.")
        first = b"" if reply.offset else await _pass_over(reply, digest)
        await source.store.put(key, origin.to_json())

        async def counted() -> AsyncIterator[bytes]:
            done = start + len(first)
            yield first
            async for block in reply.blocks:
                done += len(block)
                _check_room(done, intake)
                on_progress(done / reply.size if reply.size else 0)
                yield block

        start = digest.size
        await source.append(start, counted(), digest)
    if reply.size is not None and digest.size < reply.size:
        raise RushesError(Code.SOURCE_UNREACHABLE, "The source's server sent only a part of the file.")


def _check_room(size: int, intake: Intake) -> None:
    if intake.room is not None and size > intake.room:
        raise RushesError(Code.QUOTA_EXCEEDED, f"The source is over the {intake.room:,} bytes left of the quota.")


async def _pass_over(reply: Download, stored: Digest) -> bytes:
    """Read past the bytes that are stored, checking that they are the same. Returns what was read beyond."""
    again, beyond = Digest(md5=False), b""
    while again.size < stored.size and (block := await anext(reply.blocks, b"")):
        wanted = stored.size - again.size
        await again.update(block[:wanted])
        beyond = block[wanted:]
    if again.sha256.digest() != stored.sha256.digest():
        raise RushesError(Code.SOURCE_CHANGED)
    return beyond
