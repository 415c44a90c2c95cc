"""Finding an asset's media for a function: its revision while the store has that, and its source."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

from rushes.media.cmaf import INIT
from rushes.media.footage import Footage
from rushes.media.planner import make_plan
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.media.survey import survey
from rushes.media.tiling import Cuts
from rushes.model.asset import Intake
from rushes.model.errors import Code, RushesError
from rushes.model.function import Subject
from rushes.model.plan import Plan
from rushes.model.profile import Profile
from rushes.model.revision import Revision
from rushes.storage import layout, revisions
from rushes.storage.blocks import read_blocks
from rushes.storage.joined import Joined
from rushes.storage.source import Digest, Source
from rushes.storage.store import Entry, Missing, Store

_SEGMENT = re.compile(r"(.+)/(\d+)\.m4s")


async def store_file(store: Store, name: str, path: Path) -> Subject:
    """Make a local file the source of something that passes for an asset, and is in no catalog."""
    source, digest = Source(store, name, 1), Digest(md5=False)
    await source.append(0, read_blocks(path), digest)
    return Subject(id=name, title=path.name, source=source.verify(await source.seal(digest), Intake()))


async def source_of(store: Store, asset: Subject) -> Readable | None:
    return await Source(store, asset.id, asset.source.generation).arrived() if asset.source else None


async def open_footage(runner: Runner, store: Store, asset: Subject | None) -> Footage:
    if not asset:
        raise RushesError(Code.BAD_INPUT, "This function reads an asset's media, and was called without an asset.")
    source = await source_of(store, asset)
    with suppress(Missing):  # a plan is swept with its files
        if asset.revision and not (asset.swept and source):
            revision = await revisions.load(store, asset.id, asset.revision)
            plan = await store.load(layout.plan(asset.id, revision.plan), Plan)
            if (renditions := _renditions(store, revision)) or source:
                return Footage(runner, plan, source, renditions)
    if not source:
        raise RushesError(Code.BAD_INPUT, "The asset has no source to read: it is not verified yet, or was erased.")
    return Footage(runner, await plan_of(runner, source, Profile(trim=asset.trim)), source)


async def plan_of(runner: Runner, source: Readable, profile: Profile) -> Plan:
    """A plan that copies nothing, and that no asset keeps."""
    plain = profile.replace(video=profile.video and profile.video.replace(passthrough=False))
    return await asyncio.to_thread(make_plan, await survey(runner, source, plain.video), plain, (), "", Cuts())


def _renditions(store: Store, revision: Revision) -> dict[str, Readable]:
    tracks: dict[str, list[tuple[int, str]]] = {}
    for found in filter(None, map(_SEGMENT.fullmatch, files := revision.files)):
        tracks.setdefault(found[1], [(0, f"{found[1]}/{INIT}")]).append((int(found[2]), found[0]))
    return {
        track: Joined(store, (Entry(files[name].key, files[name].size) for _, name in sorted(names)))
        for track, names in tracks.items()
    }
