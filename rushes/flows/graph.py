"""Which steps wait for which."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from rushes.flows.expressions import expressions_in, reads
from rushes.model.flow import Flow, Step, defined, listed

_TEMPLATES = {"pass_", "with_", "if_", "choice", "key", "suspend", "asset", "return_", "foreach", "fallback"}


@dataclass(frozen=True)
class Node:
    step: Step
    after: tuple[str, ...]  # all that must have ended first
    needs: tuple[str, ...]  # if there are any, one must have succeeded
    senders: tuple[str, ...]  # if there are any, one must have sent the run here


def templates(step: Step) -> dict[str, Any]:
    """The parts that can hold expressions, as they are written."""
    return step.model_dump(by_alias=True, exclude_unset=True, include=_TEMPLATES)


def nodes(flow: Flow) -> dict[str, Node]:
    found, targets = {}, {name: step.targets for name, step in flow.steps.items()}
    for name, step in flow.steps.items():
        paths = (path for _, expression in expressions_in(templates(step)) for path in reads(expression))
        read = tuple(path[0] for path in paths if path[0] in flow.steps)
        senders = tuple(other for other, names in targets.items() if name in names)
        needs = listed(step.needs) or (() if senders else read)
        after = (*listed(step.needs), *senders, *read)
        if step.kind == "return" and not (step.needs or step.if_ or senders):  # the flow's plain end
            needs, after = (), (*after, *(other for other in flow.steps if other != name))
        found[name] = Node(step, tuple(dict.fromkeys(after)), needs, senders)
    return found


@lru_cache(maxsize=256)
def graph_of(definition: str) -> dict[str, Node]:
    return nodes(defined(definition))
