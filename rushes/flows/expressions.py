"""Expressions: a string that starts with `=` is JMESPath. It has no side effects, always ends, and keeps order."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from rushes.model.errors import Code, RushesError
lazy from rushes.flows import queries

Path = tuple[str | int, ...]


def expressions_in(template: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if isinstance(template, dict | list | tuple):
        for key, part in template.items() if isinstance(template, dict) else enumerate(template):
            yield from expressions_in(part, (*path, key))
    elif _is_expression(template):
        yield path, template


def evaluate(template: Any, variables: Mapping[str, Any]) -> Any:
    """The template with each expression replaced by its value. Values are never evaluated in turn."""
    if isinstance(template, dict):
        return {key: evaluate(part, variables) for key, part in template.items()}
    if isinstance(template, list | tuple):
        return [evaluate(part, variables) for part in template]
    if not _is_expression(template):
        return template.removeprefix("=") if isinstance(template, str) else template
    try:
        value = queries.search(template[1:], variables)
        json.dumps(value, allow_nan=False)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise RushesError(Code.BAD_EXPRESSION, f"{template[:200]}: {str(error)[:300]}") from None
    return value


def is_true(value: Any, expression: str) -> bool:
    """Null is refused: a missing score must not pass for a low one."""
    if value is None:
        raise RushesError(Code.BAD_EXPRESSION, f"{expression[:200]}: it gives null, which is neither true nor false.")
    return bool(value)


@lru_cache(maxsize=4096)
def reads(expression: str) -> tuple[tuple[str, ...], ...]:
    """What it reads, such as ("scan", "output", "score"). Raises ValueError if it can never be evaluated."""
    return tuple(queries.names_read(expression[1:]))


def _is_expression(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("=") and not value.startswith("==")
