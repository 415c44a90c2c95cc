"""From a typed Python function to one that flows can call. Its parameters are the input, and its hints the schema."""

import inspect
import json
from collections.abc import Callable
from functools import update_wrapper
from typing import Annotated, Any, get_type_hints, overload

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model

from rushes.flows.functions.protocol import Context
from rushes.model.base import explain
from rushes.model.errors import Code, RushesError
from rushes.model.hosting import Declaration, Frames, Sound

_FIELD = "given_"


class Function[**P, R]:
    """It can still be called as it was written, as its tests do."""

    def __init__(self, body: Callable[P, R], frames: Frames | None, sound: Sound | None) -> None:
        self._body, self._frames, self._sound = body, frames, sound
        update_wrapper(self, body)
        hints, fields = get_type_hints(body, include_extras=True), dict[str, Any]()
        self._wants_context: list[str] = []
        for name, parameter in inspect.signature(body).parameters.items():
            if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{body.__name__}: `{parameter}` must be a named parameter with a type hint.")
            if hints[name] is Context:
                self._wants_context.append(name)
            else:  # under an alias, since pydantic keeps some names for itself
                hint: Any = Annotated[hints[name], Field(alias=name)]
                fields[_FIELD + name] = (hint, ... if parameter.default is parameter.empty else parameter.default)
        self._input = create_model(body.__name__, __config__=ConfigDict(extra="forbid"), **fields)
        self._output: TypeAdapter[Any] = TypeAdapter(hints.get("return", Any))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._body(*args, **kwargs)

    @property
    def declaration(self) -> Declaration:
        return Declaration(
            description=(inspect.getdoc(self._body) or "").partition("\n\n")[0].replace("\n", " "),
            input_schema=self._input.model_json_schema(),
            output_schema=self._output.json_schema(mode="serialization"),
            frames=self._frames,
            sound=self._sound,
        )

    def start(self, given: dict[str, Any], context: Context) -> Any:
        """The result, or the coroutine of an async function."""
        try:
            arguments = {name.removeprefix(_FIELD): value for name, value in self._input.model_validate(given)}
        except ValidationError as error:
            raise RushesError(Code.BAD_INPUT, f"input: {explain(error.errors())}") from None
        body: Callable[..., R] = self._body
        return body(**arguments, **dict.fromkeys(self._wants_context, context))

    def as_json(self, result: object) -> Any:
        try:
            return json.loads(self._output.dump_json(self._output.validate_python(result)))
        except ValidationError as error:
            message = f"The result does not fit the return type: {explain(error.errors())}"
            raise RushesError(Code.FUNCTION_FAILED, message) from None


@overload
def function[**P, R](body: Callable[P, R], /) -> Function[P, R]: ...


@overload
def function[**P, R](
    *, frames: Frames | None = None, sound: Sound | None = None
) -> Callable[[Callable[P, R]], Function[P, R]]: ...


def function(body: Any = None, /, *, frames: Frames | None = None, sound: Sound | None = None) -> Any:
    """With `frames` or `sound`, the worker decodes those of the asset before each call."""
    return Function(body, frames, sound) if body else lambda body: Function(body, frames, sound)
