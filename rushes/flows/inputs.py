"""Holding an input against its JSON Schema."""

from collections.abc import Iterator
from typing import Any

from rushes.flows.expressions import Path, expressions_in
from rushes.flows.functions.schemas import check_schema, errors_in
from rushes.model.errors import Code, RushesError
from rushes.model.flow import Flow

# Whether these hold can depend on the values that expressions give.
_OF_THE_WHOLE = {"anyOf", "oneOf", "not", "enum", "const", "contains", "uniqueItems"}


def misfits(schema: dict[str, Any], given: Any, template: bool = False) -> Iterator[tuple[Path, str]]:
    """In a template, whatever an expression gives may fit."""
    unknown = [path for path, _ in expressions_in(given)] if template else []
    for error in errors_in(schema, given):
        path = tuple(error.absolute_path)
        if path in unknown or (error.validator in _OF_THE_WHOLE and any(each[: len(path)] == path for each in unknown)):
            continue
        if error.validator == "additionalProperties" and isinstance(error.schema, dict):
            known = error.schema.get("properties", {})
            for name in error.instance.keys() - known.keys() if isinstance(error.instance, dict) else ():
                yield (*path, name), f"there is no such input. There are: {', '.join(known) or 'none'}"
        else:
            yield path, error.message if len(error.message) < 300 else f"{error.message[:100]}…{error.message[-200:]}"


def schema_fault(schema: dict[str, Any]) -> str | None:
    try:
        check_schema(schema, "schema")
    except RushesError as error:
        return error.message
    found = misfits(schema, schema["default"]) if "default" in schema else ()
    return next((f"default: {why}" for _, why in found), None)


def completed(name: str, flow: Flow, given: dict[str, Any]) -> dict[str, Any]:
    """With the defaults. Raises if it does not fit."""
    for path, why in misfits(flow.input_schema, given):
        raise RushesError(Code.BAD_INPUT, f"{name}: {'.'.join(map(str, ('input', *path)))}: {why}")
    return flow.defaults | given
