"""Which functions there are. A worker leaves its function's signature in the store, and Temporal knows who runs.

A signature outlasts its workers, so that flows can be checked against a function that is scaled to zero.
"""

import tempfile
from pathlib import Path

lazy from temporalio.client import Client

from rushes.flows.functions.built_in import declarations
from rushes.flows.functions.configured import configured, hosting
from rushes.model.errors import Code, RushesError
from rushes.model.function import FunctionId, Signature
from rushes.model.hosting import Declaration
from rushes.settings import Settings
from rushes.storage import layout
from rushes.storage.receipts import WIDTH
from rushes.storage.store import Store
from rushes.tasks import bounded
lazy from rushes.fleet.census import count_workers


def signature(function: FunctionId, declaration: Declaration, rate_limit: float | None = None) -> Signature:
    return Signature(**function._asdict(), **dict(declaration), queue=function.queue, rate_limit=rate_limit)


def built_in() -> list[Signature]:
    return [signature(FunctionId(name), declaration) for name, declaration in declarations().items()]


async def declared(settings: Settings) -> list[Signature]:
    """The built-in ones, and those in this machine's config. It needs no stack."""
    found = built_in()
    with tempfile.TemporaryDirectory() as scratch:
        for function, hosted in configured(settings.config).items():
            assert settings.config
            async with hosting(function, hosted, settings.config, Path(scratch)) as host:
                found.append(signature(function, host.declaration, hosted.rate_limit))
    return found


class Directory:
    def __init__(self, store: Store, client: Client) -> None:
        self._store, self._client = store, client

    async def announce(self, function: Signature) -> None:
        await self._store.put(layout.function(str(function.id)), function.to_json())

    async def find(self, function: FunctionId) -> Signature:
        found = next((each for each in built_in() if each.id == function), None)
        if not (found := found or await self._store.find(layout.function(str(function)), Signature)):
            others = ", ".join(str(each.id) for each in await self.known() if each.name == function.name)
            hint = f"There is {others}." if others else "No worker has ever served it."
            raise RushesError(Code.UNKNOWN_FUNCTION, f"There is no function {function}. {hint}")
        return found

    async def workers(self, queue: str) -> int:
        return await count_workers(self._client, queue)

    async def known(self) -> list[Signature]:
        entries = await self._store.list(layout.FUNCTIONS)
        announced = await bounded(entries, WIDTH, lambda entry: self._store.load(entry.key, Signature))
        return sorted([*built_in(), *announced], key=lambda each: each.id)

    async def list(self) -> list[Signature]:
        known = await self.known()
        queues = list({each.queue for each in known})
        workers = dict(zip(queues, await bounded(queues, WIDTH, self.workers), strict=True))
        return [each.replace(workers=workers[each.queue]) for each in known]
