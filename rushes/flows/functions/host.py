"""One call, from start to end: check the input, lay out the media, run the function, and keep what it made."""

import json
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rushes.flows.functions.protocol import AssetInfo, Frame, Reply, Request
from rushes.flows.functions.schemas import check_input
from rushes.media.runner import Runner
from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import encoded
from rushes.model.function import FINDINGS_IN_OUTCOME, INLINE_BYTES, Call, Outcome, Subject
from rushes.model.hosting import Declaration
from rushes.storage import findings
from rushes.storage.footage import open_footage, source_of
from rushes.storage.store import Store
from rushes.storage.stores import Stores

_FILE_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_CODES = set(Code) - {Code.HANDED_BACK}  # which is tried again without end


class Invocation(NamedTuple):
    """The request, and what a built-in function that runs in the worker itself needs beyond it."""

    request: Request
    runner: Runner
    store: Store
    asset: Subject | None


@dataclass(frozen=True)
class Host:
    declaration: Declaration
    run: Callable[[Invocation], Awaitable[tuple[Reply, list[str]]]]

    async def call(self, call: Call, stores: Stores, runner: Runner) -> Outcome:
        given = json.loads(await _store_of(stores, key).get(key)) if (key := call.input_key) else call.input
        check_input(self.declaration.input_schema, given)
        store = stores.of(call.asset.id).private if call.asset else stores.private
        request = Request(id=secrets.token_hex(8), input=given, tenant=call.tenant, folder=runner.out)
        async with AsyncExitStack() as stack:
            if asset := call.asset:
                source = await source_of(store, asset)
                url = await stack.enter_async_context(runner.serve(source)) if source else None
                told = {**dict(asset), **dict(asset.source or {}), "source_url": url}
                request = request.replace(asset=AssetInfo.model_validate(told))
            if self.declaration.frames or self.declaration.sound:
                request = await self._with_media(request, runner, store, asset)
            reply, log = await self.run(Invocation(request, runner, store, asset))
        if reply.error:
            code = Code(reply.error.code) if reply.error.code in _CODES else Code.FUNCTION_FAILED
            raise RushesError(code, reply.error.message[:1000], log)
        outcome = await _summary(call, stores, reply, log)
        if not asset:
            return outcome
        files = await _keep_files(store, asset, runner.out)
        await findings.keep(store, asset, call.step, call.function, reply.findings, call.run)
        if files or reply.findings:
            await findings.forget_if_erased(store, asset)
        return outcome.replace(files=files)

    async def _with_media(self, request: Request, runner: Runner, store: Store, asset: Subject | None) -> Request:
        footage = await open_footage(runner, store, asset)
        assert request.asset
        request = request.replace(asset=request.asset.replace(facts=request.asset.facts or footage.plan.facts))
        if (wanted := self.declaration.frames) and footage.plan.video:
            (folder := runner.folder / "frames").mkdir()
            await footage.write_frames(folder.name, wanted.every_seconds, wanted.size)
            numbers = range(sum(1 for _ in folder.iterdir()))
            frames = (Frame(time=round(n * wanted.every_seconds, 3), path=folder / f"{n}.jpg") for n in numbers)
            request = request.replace(frames=tuple(frames))
        if self.declaration.sound and footage.plan.sounds:
            await footage.write_sound("sound.wav", self.declaration.sound.rate)
            request = request.replace(sound=runner.folder / "sound.wav")
        return request


def _store_of(stores: Stores, key: str) -> Store:
    return stores.of(key.split("/")[1]).private


async def _summary(call: Call, stores: Stores, reply: Reply, log: list[str]) -> Outcome:
    """As much as may go into a history."""
    found = sorted(reply.findings, key=lambda finding: finding.severity != "warning")
    outcome = Outcome(output=reply.output, findings=tuple(found[:FINDINGS_IN_OUTCOME]), log=tuple(log))
    values: dict[str, Any] = {"output": reply.output, "findings": [each.model_dump() for each in found]}
    for name, value in values.items():
        try:
            data = encoded(value)
        except RushesError as error:
            raise RushesError(Code.FUNCTION_FAILED, f"The output cannot be kept. {error.message}", log) from None
        if call.folder and len(data) > INLINE_BYTES:
            await _store_of(stores, key := f"{call.folder}/{name}.json").put(key, data)
            outcome = outcome.replace(**{name: Outcome.model_fields[name].default, f"{name}_key": key})
        elif name == "output" and len(data) > limits.FUNCTION_VALUE_BYTES:
            most = limits.FUNCTION_VALUE_BYTES // 1024
            raise RushesError(Code.OVER_LIMIT, f"The output is over {most} KiB. Call it from a flow, or write a file.")
    return outcome


async def _keep_files(store: Store, asset: Subject, folder: Path) -> tuple[str, ...]:
    paths = sorted(folder.iterdir())
    if len(paths) > limits.FUNCTION_FILES:
        raise RushesError(Code.OVER_LIMIT, f"The function wrote over {limits.FUNCTION_FILES} files.")
    for path in paths:
        if not _FILE_NAME.fullmatch(path.name) or path.is_symlink() or not path.is_file():
            message = f"The function left {path.name!r}. Only plain files are kept, named in letters, digits and ._-"
            raise RushesError(Code.FUNCTION_FAILED, message)
        if path.stat().st_size > limits.ATTACHMENT_BYTES:
            raise RushesError(Code.OVER_LIMIT, f"{path.name} is over {limits.ATTACHMENT_BYTES // 2**20} MiB.")
    for path in paths:
        await store.put(findings.file_key(asset, path.name), path.read_bytes())
    return tuple(path.name for path in paths)
