"""JMESPath, with arithmetic, and what its syntax tree tells before a query runs."""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.functions import Functions, signature
from jmespath.parser import ParsedResult

# In these, only the first child is evaluated against the variables, and the others against what it gives.
_CHAINS = {"subexpression", "index_expression", "projection", "filter_projection", "value_projection", "pipe"}


def _arithmetic(operation: Callable[[float, float], float]) -> Any:
    return signature({"types": ["number"]}, {"types": ["number"]})(lambda _, left, right: operation(left, right))


class _Functions(Functions):
    _func_add = _arithmetic(operator.add)
    _func_subtract = _arithmetic(operator.sub)
    _func_multiply = _arithmetic(operator.mul)
    _func_divide = _arithmetic(operator.truediv)


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def search(query: str, variables: Mapping[str, Any]) -> Any:
    return _parsed(query).search(variables, _OPTIONS)


def names_read(query: str) -> tuple[tuple[str, ...], ...]:
    try:
        tree: Any = _parsed(query).parsed
    except (jmespath.exceptions.JMESPathError, RecursionError) as error:
        raise ValueError(str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")) from None
    _check(tree)
    return tuple(_roots(tree))


@lru_cache(maxsize=4096)
def _parsed(query: str) -> ParsedResult:
    return jmespath.compile(query)


def _check(node: dict[str, Any]) -> None:
    children = [child for child in node["children"] if isinstance(child, dict)]
    if node["type"] == "function_expression":
        if not (known := _Functions.FUNCTION_TABLE.get(node["value"])):
            raise ValueError(f"expressions have no function {node['value']}()")
        wanted = known["signature"]
        if len(children) < len(wanted) or (len(children) > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"{node['value']}() takes {len(wanted)} arguments, not {len(children)}")
    if node["type"] == "field" and node["value"] in ("true", "false", "null"):
        raise ValueError(f"write {node['value']} in backticks, as numbers are")
    for child in children:
        _check(child)


def _roots(node: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    if names := _names(node):
        yield names
    elif node["type"] in ("current", "identity"):
        raise ValueError("start with the name of a step or a variable")
    elif node["type"] != "expref":
        for child in node["children"][: 1 if node["type"] in _CHAINS else None]:
            yield from _roots(child)


def _names(node: dict[str, Any]) -> tuple[str, ...]:
    """The plain names that it starts with."""
    if node["type"] == "field":
        return (node["value"],)
    names: tuple[str, ...] = ()
    for child in node["children"] if node["type"] == "subexpression" else ():
        indexed = child["children"][0] if child["type"] == "index_expression" else child
        names += _names(indexed)
        if child["type"] != "field":
            break
    return names
