"""Taking the files of a watched location. It is a client of the service, and idempotency keys make it exactly once."""

import time
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import structlog

from rushes.gateway.creation import hashed_key
from rushes.gateway.service import Service
from rushes.model import checksums
from rushes.model.asset import Asset
from rushes.model.base import parse
from rushes.model.caller import Caller, Role
from rushes.model.config import Rule
from rushes.model.dropped import is_candidate
from rushes.model.errors import Code, RushesError
from rushes.model.requests import NewAsset
from rushes.model.state import State
from rushes.model.work import Scan
from rushes.storage.inbox import Dropped, open_inbox
from rushes.tasks import bounded

log = structlog.get_logger()
_WIDTH = 4
_PROBLEMS_SHOWN = 20


class Scanner:
    def __init__(self, service: Service, name: str) -> None:
        if name not in service.config.watches:
            raise RushesError(Code.NOT_FOUND, f"This worker's RUSHES_CONFIG has no watch {name!r}.")
        self._service, self._name, self._watch = service, name, service.config.watches[name]
        self._caller = Caller(name=f"watch {name}", tenant=self._watch.tenant, roles=frozenset({Role.SUBMIT}))
        self._inbox = open_inbox(self._watch)
        self._files: dict[str, Dropped] = {}
        self._waits: list[float] = []
        self._problems: list[str] = []
        self._taken = 0
        self._uses: Counter[Dropped] = Counter()
        self._listed_at = time.time()

    async def scan(self) -> Scan:
        try:
            self._files = {file.name: file for file in await self._inbox.files()}
            wanted = [file for file in self._files.values() if is_candidate(file.name) and self._rule(file)]
            self._uses.update(sidecar for file in wanted for sidecar in self._sidecars(file).values())
            keys = {hashed_key(self._key(file)): file for file in sorted(wanted, key=lambda file: file.touched)}
            known = await self._service.catalog.assets.claimed(self._watch.tenant, list(keys))
            await bounded(keys, _WIDTH, lambda key: self._try(keys[key], known[key][0] if key in known else None))
        finally:
            await self._inbox.close()
        ripe_in = max(self._waits, default=None)
        return Scan(taken=self._taken, ripe_in_seconds=ripe_in, problems=tuple(self._problems[:_PROBLEMS_SHOWN]))

    def _key(self, file: Dropped) -> str:
        return f"watch/{self._name}/{file.name}/{file.stamp}"

    def _rule(self, file: Dropped) -> Rule | None:
        return next((rule for rule in self._watch.rules if fnmatchcase(file.name.lower(), rule.match.lower())), None)

    def _sidecars(self, file: Dropped) -> dict[str, Dropped]:
        return {kind: self._files[name] for kind, name in checksums.sidecars(file.name) if name in self._files}

    async def _try(self, file: Dropped, asset: Asset | None) -> None:
        """One bad file must not hold up the others. It is tried again by the next scan."""
        try:
            if (asset := asset or await self._create(file)) and await self._copy(file, asset) and self._moves(asset):
                # A checksum goes first, or a crash could leave it to the next file of that name. A shared one stays.
                own = [each for each in self._sidecars(file).values() if self._uses[each] == 1]
                for each in (*own, file):
                    await self._inbox.move(each, f"{self._watch.move_to}/{asset.id}/{PurePosixPath(each.name).name}")
        except (RushesError, OSError) as error:
            self._problems.append(_printable(f"{file.name}: {error}"))
            log.warning("file not taken", watch=self._name, cause=self._problems[-1])

    def _moves(self, asset: Asset) -> bool:
        return bool(self._watch.move_to) and not asset.hold

    async def _create(self, file: Dropped) -> Asset | None:
        sidecars, rule = self._sidecars(file), self._rule(file)
        touched = max(each.touched for each in (file, *sidecars.values()))
        if (wait := touched + self._watch.settle_seconds - self._listed_at) > 0:
            self._waits.append(min(wait, self._watch.settle_seconds) + 0.1)
            return None
        # Some tools make an empty file first, and fill it later.
        if not file.size or self._inbox.being_written(file) or (self._watch.require_checksum and not sidecars):
            return None
        assert rule
        request = {
            "size": file.size,
            "title": _printable(PurePosixPath(file.name).name),
            "external_id": _printable(file.name),
            "batch": f"watch:{self._name}",
            **rule.model_dump(include={"profile", "priority"}),
            **{kind: await self._checksum(sidecar, kind, file) for kind, sidecar in sidecars.items()},
        }
        asset = await self._service.create(self._caller, parse(NewAsset, request, "file"), self._key(file))
        self._taken += 1
        return asset

    async def _checksum(self, sidecar: Dropped, kind: str, file: Dropped) -> str:
        fits = 0 < sidecar.size <= checksums.SIDECAR_BYTES
        data = b"".join([block async for block in self._inbox.read(sidecar)]) if fits else b""
        return checksums.read_checksum(data, kind, file.name)

    async def _copy(self, file: Dropped, asset: Asset) -> bool:
        """Whether Rushes has all of the file. After a crash it goes on where it stopped."""
        if asset.state != State.UPLOADING or asset.intake.size != file.size:
            return asset.intake.uploaded or asset.source is not None
        try:
            if (offset := (await self._service.upload_offset(self._caller, asset.id)).offset) < file.size:
                await self._service.upload(self._caller, asset.id, offset, self._inbox.read(file, offset))
        except RushesError as error:
            if error.code == Code.SOURCE_CHANGED:  # what it has become is another file, for a later scan
                await self._service.cancel(self._caller, asset.id)
            raise
        return True


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text))[-500:]
