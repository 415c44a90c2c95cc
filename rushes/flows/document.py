"""Reading a flow's YAML so that every fault can be named with its line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import yaml
from pydantic import ValidationError

from rushes.flows.expressions import Path
from rushes.model import limits
from rushes.model.flow import Flow

_TAG = "tag:yaml.org,2002:"
_SAID = {"extra_forbidden": "there is no such field", "model_type": "must be a mapping"}


class Fault(NamedTuple):
    flow: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.flow}:{self.line}: {self.message}"


class _Loader(yaml.SafeLoader):
    """Scalars as YAML 1.2 and editors read them: `no`, `1:30` and a date are text, and 1e3 is a number."""

    yaml_implicit_resolvers = {}


for _kind, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"(?:{_pattern})\Z"), None)


@dataclass(frozen=True)
class Document:
    name: str
    root: yaml.Node | None = None
    flow: Flow | None = None  # None if it has faults
    faults: tuple[Fault, ...] = ()
    text: str = ""

    def fault(self, path: Path, message: str) -> Fault:
        """At the deepest part of the path that is in the file."""
        node, found = self.root, []
        line = node.start_mark.line if node else 0
        for part in path:
            if isinstance(node, yaml.MappingNode):
                key, child = next((pair for pair in reversed(node.value) if pair[0].value == str(part)), (None, None))
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                key = child = node.value[part]
            else:
                continue
            if key:
                node, line = child, key.start_mark.line
                found.append(str(part))
        return Fault(self.name, line + 1, f"{'.'.join(found)}: {message}" if found else message)


@lru_cache(maxsize=256)
def read(name: str, text: bytes | str) -> Document:
    if len(text) > limits.FLOW_BYTES:
        return Document(name, faults=(Fault(name, 1, f"a flow has {limits.FLOW_BYTES // 2**10} KiB at most"),))
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if faults := tuple(_repeats(name, root)):
            return Document(name, faults=faults)
        data = loader.construct_document(root) if root else {}
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
        return Document(name, faults=(Fault(name, mark.line + 1 if mark else 1, " ".join(problem.split())),))
    try:
        return Document(
            name,
            root,
            Flow.model_validate(data),
            text=text if isinstance(text, str) else text.decode(loader.encoding or "utf-8"),
        )
    except ValidationError as error:
        return Document(name, faults=_explained(Document(name, root), error))


def _repeats(name: str, root: yaml.Node | None) -> Iterator[Fault]:
    """A repeated key would silently replace a step, and aliases can make a small file endless."""
    pending, size = [root], 0
    while pending:
        node = pending.pop()
        size += len(node.value) + 1 if node else 0
        if size > limits.FLOW_BYTES:
            yield Fault(name, 1, "its aliases make it too large")
            return
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    yield Fault(name, key.start_mark.line + 1, f"{key.value} is there twice")
                seen.add(str(key.value))
                pending += (key, value)


def _explained(document: Document, error: ValidationError) -> tuple[Fault, ...]:
    """One fault for each place: a union reports each of its members."""
    faults: dict[Fault, Fault] = {}
    for each in error.errors():
        message = _SAID.get(each["type"]) or each["msg"].removeprefix("Value error, ")
        if each["type"] == "missing":
            message = f"{each['loc'][-1]} is missing"
        elif each.get("ctx", {}).get("pattern") == "^=":
            message = "an expression starts with ="
        elif each["type"] == "enum" and each["loc"][-1] == "[key]":
            message = "there is no such error code"
        faults.setdefault(document.fault(each["loc"], ""), document.fault(each["loc"], message))
    return tuple(faults.values())
