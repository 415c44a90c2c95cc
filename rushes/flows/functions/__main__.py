"""The process in which a Python function runs. It speaks the same protocol as any other program."""

import asyncio
import importlib
import inspect
import logging
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from rushes.flows.functions.decorator import Function
from rushes.flows.functions.protocol import Context, Failure, Reply, Request
from rushes.model.errors import Code, RushesError


def load(target: str) -> Function[Any, Any]:
    place, _, name = target.rpartition(":")
    path = Path(place).resolve() if place.endswith(".py") else None
    if path and not path.is_file():
        sys.exit(f"There is no file {path}.")
    if path and path.stem in sys.modules:
        sys.exit(f"Python has a module {path.stem} of its own. Give {path.name} another name.")
    if not place.startswith("rushes."):
        sys.path.insert(0, str(path.parent if path else Path.cwd()))
    found = getattr(importlib.import_module(path.stem if path else place), name, None)
    if not isinstance(found, Function):
        sys.exit(f"{place} has no function {name} with the @function decorator.")
    return found


def answer(function: Function[Any, Any], request: Request, loop: asyncio.AbstractEventLoop) -> Reply:
    context = Context(**{name: value for name, value in request if name in Context.model_fields})
    try:
        result = function.start(request.input, context)
        result = loop.run_until_complete(result) if inspect.isawaitable(result) else result
        return Reply(id=request.id, output=function.as_json(result), findings=context.findings)
    except RushesError as error:
        failure = Failure(code=error.code, message=error.message)
    except Exception as error:
        traceback.print_exc()
        failure = Failure(code=Code.FUNCTION_FAILED, message=f"{type(error).__name__}: {error}")
    return Reply(id=request.id, error=failure)


def main(target: str, describe: bool) -> None:
    # The protocol moves to descriptors of its own, so whatever the function or its children print is its log.
    with os.fdopen(os.dup(0), "rb") as requests, os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        function = load(target)
        logging.basicConfig(format="%(message)s")
        logging.getLogger(function.__module__).setLevel(logging.INFO)
        loop = asyncio.new_event_loop()  # one for all calls, so that a client which the function keeps goes on working
        for line in requests:
            request = Request.model_validate_json(line)
            if describe:
                reply = Reply(id=request.id, output=function.declaration.model_dump(mode="json"))
            else:
                reply = answer(function, request, loop)
            replies.write(reply.to_json() + b"\n")
            replies.flush()


if __name__ == "__main__":
    main(sys.argv[1], "--describe" in sys.argv[2:])
