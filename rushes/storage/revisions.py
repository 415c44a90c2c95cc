"""Making a revision, and moving its files: to quarantine, back, or away."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from contextlib import aclosing, suppress

from rushes.media.manifests import describe, needless_rungs, quality
from rushes.media.outline import encode_series, finish_series
from rushes.model.asset import Decision
from rushes.model.errors import Code, RushesError
from rushes.model.job import Poster
from rushes.model.plan import Plan
from rushes.model.revision import Revision, Stored
from rushes.model.work import Made
from rushes.storage import layout
from rushes.storage.joined import Joined
from rushes.storage.receipts import WIDTH, gather, receipt_of
from rushes.storage.store import Entry, Missing, Store
from rushes.tasks import bounded


async def assemble(store: Store, asset_id: str, plan_id: str, poster: Poster | None = None) -> Made:
    """Gather a plan's finished tasks, describe them in manifests, and name the whole."""
    plan = await store.load(layout.plan(asset_id, plan_id), Plan)
    made = await gather(store, asset_id, plan, (*encode_series(plan), *finish_series(plan)))
    needless, product = needless_rungs(plan, made.product), made.product
    product = product.replace(
        tracks=tuple(track for track in product.tracks if track.name not in needless),
        ts_tracks=tuple(track for track in product.ts_tracks if track.name not in needless),
        private=(*product.private, *(name for name in made.files if name.partition("/")[0] in needless)),
        notes=(
            *product.notes,
            *(f"The {name} rung was left out: it is no smaller than a better one." for name in needless),
        ),
    )
    texts, entries = await asyncio.to_thread(describe, plan, product)

    async def keep(name: str) -> Stored:
        data = texts[name].encode()
        digest = hashlib.sha256(data).hexdigest()
        key = layout.manifest(asset_id, plan_id, digest)
        await store.put(key, data)
        return Stored(key=key, size=len(data), sha256=digest)

    revision = Revision(
        source_sha256=plan.source_sha256,
        plan=plan_id,
        files=made.files | dict(zip(texts, await bounded(texts, WIDTH, keep), strict=True)),
        entries=entries | product.entries,
        private=product.private,
    )
    if poster:
        revision = _with_poster(revision, asset_id, poster)
    await store.put(layout.revision(asset_id, name := revision.fingerprint()), revision.to_json())
    size = sum(file.size for file in revision.files.values())
    facts = plan.facts.replace(rungs=tuple(r for r in plan.facts.rungs if r not in needless), scores=quality(product))
    return Made(revision=name, entries=revision.entries, facts=facts, notes=plan.notes + product.notes, size=size)


def _with_poster(revision: Revision, asset_id: str, poster: Poster) -> Revision:
    """The poster that it replaces stays in the list, as its task's receipt names it, but is not published."""
    name = f"own-poster.{poster.suffix}"
    file = Stored(key=layout.attachment(asset_id, poster.sha256), size=poster.size, sha256=poster.sha256)
    return revision.replace(
        files=revision.files | {name: file},
        entries=revision.entries | {"poster": name},
        private=(*revision.private, *filter(None, [revision.entries.get("poster")])),
    )


async def load(store: Store, asset_id: str, revision_id: str) -> Revision:
    data = await store.get(layout.revision(asset_id, revision_id))
    if not hashlib.sha256(data).hexdigest().startswith(revision_id):
        raise RushesError(Code.DAMAGED_OBJECT, f"The file list of revision {revision_id} has changed.")
    return Revision.model_validate_json(data)


async def checked(store: Store, file: Stored) -> AsyncGenerator[bytes]:
    """The file's bytes. If they are not the reviewed ones, this raises before the last, so no copy is committed."""
    digest, held = hashlib.sha256(), b""
    async with aclosing(store.read(file.key)) as blocks:
        async for block in blocks:
            await asyncio.to_thread(digest.update, block)
            if held:
                yield held
            held = block
    if digest.hexdigest() != file.sha256:
        raise RushesError(Code.DAMAGED_OBJECT, f"{file.key} has changed since it was made.")
    yield held


async def checked_or_disowned(store: Store, name: str, file: Stored) -> AsyncGenerator[bytes]:
    """The task that made a damaged file is forgotten, so that a retry does it again."""
    try:
        async with aclosing(checked(store, file)) as blocks:
            async for block in blocks:
                yield block
    except RushesError as error:
        if error.code == Code.DAMAGED_OBJECT:
            await store.delete([receipt_of(file.key, name)])
        raise


class Checked(Joined):
    """Named files read as one. Each that is read whole is checked, or damage would pass into what is made of it."""

    def __init__(self, store: Store, files: Mapping[str, Stored], names: Sequence[str]) -> None:
        super().__init__(store, (Entry(files[name].key, files[name].size) for name in names))
        self._files, self._names = files, names

    def _read_part(self, index: int, start: int, end: int) -> AsyncGenerator[bytes]:
        name = self._names[index]
        if end - start < self._files[name].size:
            return super()._read_part(index, start, end)
        return checked_or_disowned(self._store, name, self._files[name])


async def export(store: Store, files: Mapping[str, Stored], target: Store, folder: str = "") -> None:
    """Lay files out by name, as a player expects them."""

    async def copy(name: str) -> None:
        await target.put(f"{folder}/{name}".lstrip("/"), checked(store, files[name]))

    await bounded(files, WIDTH, copy)


async def quarantine(store: Store, asset_id: str, decision: Decision) -> None:
    """Set the rejected revision aside, with the reason beside it. As it is: damage may be why it was rejected."""
    folder = layout.quarantine(asset_id, decision.revision)

    async def copy(named: tuple[str, Stored]) -> None:
        with suppress(Missing):
            await store.put(f"{folder}/{named[0]}", store.read(named[1].key))

    if not await store.find(f"{folder}/decision.json", Decision):
        await bounded((await load(store, asset_id, decision.revision)).files.items(), WIDTH, copy)
    await store.put(f"{folder}/decision.json", decision.to_json())


async def restore(store: Store, asset_id: str, revision_id: str) -> None:
    """Bring a revision's files back from quarantine."""
    files, folder = (await load(store, asset_id, revision_id)).files, layout.quarantine(asset_id, revision_id)

    async def copy(name: str) -> None:
        await store.put(files[name].key, checked(store, files[name].replace(key=f"{folder}/{name}")))

    await bounded(files, WIDTH, copy)


async def clear_quarantine(store: Store, asset_id: str, keep: Collection[str]) -> None:
    kept = tuple(f"{layout.quarantine(asset_id, revision)}/" for revision in keep)
    keys = [entry.key for entry in await store.list(layout.quarantined(asset_id)) if not entry.key.startswith(kept)]
    # A decision says that its folder is whole, so it goes first.
    await store.delete(key for key in keys if key.endswith("/decision.json"))
    await store.delete(keys)


async def sweep(store: Store, asset_id: str, keep: str | None) -> int:
    """Erase all encoding work but that of the revision to keep. Returns the bytes left, with those in quarantine."""
    kept = set()
    if keep:
        revision = await load(store, asset_id, keep)
        kept = {layout.plan(asset_id, revision.plan), *(file.key for file in revision.files.values())}
        kept |= {receipt_of(file.key, name) for name, file in revision.files.items()}  # for the next revision
    work = await store.list(layout.work(asset_id))
    await store.delete(entry.key for entry in work if entry.key not in kept)
    left = [entry for entry in work if entry.key in kept] + await store.list(layout.quarantined(asset_id))
    return sum(entry.size for entry in left)
