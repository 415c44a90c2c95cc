"""Checking a call's input against its function's JSON Schema."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry

from rushes.model.errors import Code, RushesError


class InputCheck:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._validator = Draft202012Validator(schema, registry=Registry())  # with its own, it fetches no $ref

    def __call__(self, given: Any) -> None:
        if error := best_match(self._validator.iter_errors(given)):
            raise RushesError(Code.BAD_INPUT, f"input{error.json_path[1:]}: {error.message[:500]}")


def check_schema(schema: dict[str, Any], origin: str) -> None:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise RushesError(Code.INVALID_REQUEST, f"{origin}{error.json_path[1:]}: {error.message}") from None
