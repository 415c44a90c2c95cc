"""Flows as files on this machine. A sub-flow is looked for beside its flow, and then in the flows' folder."""

import json
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from rushes.cli.frame import connect, printable
from rushes.flows.document import Fault
from rushes.flows.library import Library, flow_files
from rushes.model.base import parse
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import NewRun
from rushes.model.function import Signature
from rushes.model.hooks import Hook
from rushes.model.policy import Policy, load_policy
from rushes.settings import Settings, load_settings
lazy from rushes.flows.functions.directory import declared


def _name(file: Path) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", file.stem).strip("-_")[:64] or "flow"


def _library(settings: Settings, file: Path | None) -> Library:
    flows = (
        flow_files(file.parent, settings.flows_folder) | {_name(file): file}
        if file
        else flow_files(settings.flows_folder)
    )
    return Library(flows, settings.profiles_folder)


async def faults_in(files: list[Path], hook: Any) -> tuple[list[str], list[Fault]]:
    """What was checked, and the faults with the names of their files."""
    if hook not in (None, *get_args(Hook)):
        raise RushesError(Code.INVALID_REQUEST, f"--hook: must be one of {', '.join(get_args(Hook))}.")
    settings = load_settings()
    wanted = [(_library(settings, file), _name(file), hook) for file in files]
    if not files:
        folder = _library(settings, None)
        wanted = [
            (folder, name, at) for name, at in [*((name, hook) for name in sorted(folder.flows)), *_hooked(settings)]
        ]
    if not wanted:
        raise RushesError(Code.INVALID_REQUEST, f"There are no flows in {settings.flows_folder}. Name a file.")
    functions, faults = await _functions(settings), []
    for library, name, at in wanted:
        found = library.faults(library.gather(name), functions, at)
        faults += [fault._replace(flow=str(library.flows[fault.flow])) for fault in found]
    return list(dict.fromkeys(name for _, name, _ in wanted)), list(dict.fromkeys(faults))


def _hooked(settings: Settings) -> list[tuple[str, Hook]]:
    config = load_config(settings.config)
    policies: list[Policy | None] = [load_policy(settings.policy), *config.profile_policies.values()]
    policies += [
        each for tenant in config.tenants.values() for each in (tenant.policy, *tenant.profile_policies.values())
    ]
    return [(name, hook) for policy in policies if policy for hook, name in policy.hooks.items() if name]


async def _functions(settings: Settings) -> list[Signature]:
    """Those in this machine's config, and those that a stack knows of, if one is running."""
    served = []
    if settings.url or settings.local_stack():
        try:
            async with connect() as client:
                served = await client.functions()
        except RushesError as error:
            print(f"The stack's functions are left out: {printable(error.message)}", file=sys.stderr)
    return [*served, *await declared(settings)]


def new_run(flow: str, pairs: list[str], **fields: Any) -> NewRun:
    fields["input"] = dict(map(_input, pairs))
    if not (file := Path(flow)).is_file():
        if file.suffix or len(file.parts) > 1:
            raise RushesError(Code.INVALID_REQUEST, f"{flow}: there is no such file.")
        return parse(NewRun, {"flow": flow, **fields}, "flow run")
    library = _library(load_settings(), file)
    documents = library.gather(_name(file))
    for fault in (fault for document in documents.values() for fault in document.faults):
        raise RushesError(Code.INVALID_REQUEST, str(fault._replace(flow=str(library.flows[fault.flow]))))
    return parse(
        NewRun,
        {"flow": _name(file), "files": {name: each.text for name, each in documents.items()}, **fields},
        "flow run",
    )


def _input(pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise RushesError(Code.INVALID_REQUEST, f"--input {pair}: write it as NAME=VALUE.")
    if text.startswith("@"):
        try:
            return name, json.loads(Path(text[1:]).read_bytes())
        except (OSError, ValueError) as error:
            raise RushesError(Code.INVALID_REQUEST, f"--input {pair}: {error}") from None
    with suppress(ValueError):
        return name, json.loads(text)
    return name, text
