"""Finding what is wrong with a flow before it runs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any

from rushes.flows.document import Document, Fault
from rushes.flows.expressions import Path, expressions_in, reads
from rushes.flows.graph import nodes, templates
from rushes.flows.inputs import misfits, schema_fault
from rushes.flows.variables import ASSET_FIELDS, RUN_FIELDS, STEP_FIELDS
from rushes.model.errors import Route
from rushes.model.flow import Action, Effects, Flow, Step, listed
from rushes.model.function import BUILT_IN, Finding, FunctionId, Signature
from rushes.model.hooks import AWAITED, Hook
from rushes.model.pools import encodes

Found = Iterator[tuple[Path, str]]
_RESERVED = {"input", "asset", "run", "item", "index", "true", "false", "null", *Route}


@dataclass(frozen=True)
class Surroundings:
    profiles: Collection[str]
    functions: Sequence[Signature] | None = None  # None takes any call on trust
    hook: Hook | None = None


def check(documents: Mapping[str, Document], around: Surroundings) -> list[Fault]:
    """The first document is the flow, and the others are its sub-flows."""
    flows = {name: document.flow for name, document in documents.items() if document.flow}
    faults = [fault for document in documents.values() for fault in document.faults]
    for name, flow in flows.items():
        found = _Checker(flow, documents, around).faults(starts=name == next(iter(documents)))
        faults += sorted(documents[name].fault(*each) for each in found)
    if cycle := _cycle(
        {name: [action.flow for _, action in actions(flow) if action.flow] for name, flow in flows.items()}
    ):
        path = next(path for path, action in actions(flows[cycle[0]]) if action.flow == cycle[1])
        faults.append(documents[cycle[0]].fault((*path, "flow"), f"a cycle of sub-flows: {' calls '.join(cycle)}"))
    return list(dict.fromkeys(faults))


def actions(flow: Flow) -> Iterator[tuple[Path, Action]]:
    for name, step in flow.steps.items():
        yield ("steps", name), step
        if step.fallback:
            yield ("steps", name, "fallback"), step.fallback


def _cycle(edges: Mapping[str, Sequence[str]]) -> list[str]:
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _no(what: str, name: str, known: Collection[str]) -> str:
    close = get_close_matches(name, known, 1)
    hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(sorted(known)) or 'none'}"
    return f"there is no {what} {name}. {hint}"


class _Checker:
    def __init__(self, flow: Flow, documents: Mapping[str, Document], around: Surroundings) -> None:
        self._flow, self._documents, self._around = flow, documents, around
        self._functions = {str(each.id): each for each in around.functions or ()}
        fixed = {"input": flow.inputs, "asset": ASSET_FIELDS, "run": RUN_FIELDS}
        self._variables: dict[str, Any] = {name: self._fields(step) for name, step in flow.steps.items()}
        self._variables |= {name: dict.fromkeys(known) for name, known in fixed.items()}

    def faults(self, starts: bool) -> Found:
        for name, schema in self._flow.inputs.items():
            if why := schema_fault(schema):
                yield ("inputs", name), why
            if starts and self._around.hook and "default" not in schema:
                yield ("inputs", name), "a hook gives no input, so this needs a default"
        for name, step in self._flow.steps.items():
            yield from ((("steps", name, *path), why) for path, why in self._step(name, step))
        for at, action in actions(self._flow):
            yield from (((*at, *path), why) for path, why in self._callee(action))
        try:
            cycle = _cycle({name: node.after for name, node in nodes(self._flow).items()})
        except ValueError:
            return  # an expression does not parse, which has been said
        if cycle:
            yield ("steps", cycle[0]), f"a cycle: {' waits for '.join(cycle)}"

    def _step(self, name: str, step: Step) -> Found:
        if name in _RESERVED:
            yield (), "this name has another meaning"
        for path, other in _named(step):
            if other not in self._flow.steps:
                yield path, _no("step", other, self._flow.steps)
        for path, expression in expressions_in(templates(step)):
            looping = step.foreach is not None and path[0] in ("with", "pass", "fallback")
            try:
                yield from ((path, why) for names in reads(expression) if (why := self._unknown(names, looping)))
            except ValueError as error:
                yield path, str(error)
        for number, branch in enumerate((step.choice or ())[:-1]):
            if not branch.when:
                yield ("choice", number), "only the last branch can leave out when"
        if step.split and not any(step.split.values()):
            yield ("split",), "one weight must be above 0"
        if step.suspend and (step.suspend.seconds or step.timeout_seconds or 0) >= self._flow.timeout_seconds:
            yield ("suspend",), "the flow's timeout_seconds would end it first"
        if step.asset:
            yield from ((("asset", *path), why) for path, why in self._effects(step.asset))

    def _unknown(self, names: Sequence[str], looping: bool) -> str | None:
        fields: Any = self._variables | ({"item": None, "index": {}} if looping else {})
        for depth, name in enumerate(names):
            if name not in fields:
                return _no(f"field of {'.'.join(names[:depth])} called" if depth else "step or variable", name, fields)
            if (fields := fields[name]) is None:
                break
        return None

    def _fields(self, step: Step) -> dict[str, Any]:
        """None stands for what can hold anything."""
        function = self._function(step) if step.foreach is None and not step.fallback else None
        schema = function.output_schema if function else {}
        closed = "properties" in schema and not schema.get("additionalProperties")
        return dict.fromkeys(STEP_FIELDS) | {"output": dict.fromkeys(schema["properties"]) if closed else None}

    def _function(self, action: Action) -> Signature | None:
        return self._functions.get(str(FunctionId.of(action.call or "")))

    def _callee(self, action: Action) -> Found:
        schema: dict[str, Any] = {}
        if action.call and self._around.functions is not None:
            if function := self._function(action):
                schema = function.input_schema
            else:
                yield ("call",), _no("function", action.call, [name.removesuffix("@1") for name in self._functions])
        if action.call and action.queue and (why := _unserved(FunctionId.of(action.call), action.queue)):
            yield ("queue",), why
        if action.flow and action.flow not in self._documents:
            yield ("flow",), f"there is no flow {action.flow}"
        elif action.flow and (below := self._documents[action.flow].flow):
            schema = {} if any(map(schema_fault, below.inputs.values())) else below.input_schema
        yield from ((("with", *path), why) for path, why in misfits(schema, action.with_, template=True))

    def _effects(self, effects: Effects) -> Found:
        hook = self._around.hook
        if effects.profile and effects.profile not in self._around.profiles:
            yield ("profile",), _no("profile", effects.profile, self._around.profiles)
        if effects.profile and hook not in (None, "after_ingest"):
            yield ("profile",), f"it is too late for this at {hook}"
        for name in ("second_review", "reject"):
            if getattr(effects, name) and hook not in (None, *AWAITED):
                yield (name,), f"it is too late for this at {hook}"
        for number, finding in enumerate(effects.findings if isinstance(effects.findings, list) else ()):
            for path, why in misfits(Finding.model_json_schema(), finding, template=True):
                yield ("findings", number, *path), why


def _unserved(function: FunctionId, queue: str) -> str | None:
    if function.name in BUILT_IN:
        return None if encodes(queue) else f"{function.name} runs on cpu, gpu or pool-NAME"
    return None if queue == function.queue else f"{function} runs only on its own, which is {function.queue}"


def _named(step: Step) -> Found:
    yield from ((("needs", number), name) for number, name in enumerate(listed(step.needs)))
    for number, branch in enumerate(step.choice or ()):
        yield from ((("choice", number, "then"), name) for name in listed(branch.then))
    yield from ((("split", name), name) for name in step.split or ())
    yield from ((("errors", code.value), name) for code, name in step.handlers.items())
