"""Checking a call's input against its function's JSON Schema."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from rushes.model.errors import Code, RushesError


def errors_in(schema: dict[str, Any], given: Any) -> list[ValidationError]:
    try:
        # With a registry of its own, it fetches no schema that a $ref names.
        return list(Draft202012Validator(schema, registry=Registry()).iter_errors(given))
    except Unresolvable, RecursionError:
        return [ValidationError("its schema has a $ref that leads nowhere")]


def check_input(schema: dict[str, Any], given: Any) -> None:
    if error := best_match(errors_in(schema, given)):
        raise RushesError(Code.BAD_INPUT, f"input{error.json_path[1:]}: {error.message[:500]}")


def check_schema(schema: dict[str, Any], origin: str) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise RushesError(Code.INVALID_REQUEST, f"{origin}{error.json_path[1:]}: {error.message}") from None
