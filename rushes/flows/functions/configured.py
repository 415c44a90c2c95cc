"""From the operator's config to functions that can be called. Their code is only ever imported in a child process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from rushes.flows.functions.host import Host
from rushes.flows.functions.program import Program, python_command
from rushes.flows.functions.protocol import Request
from rushes.flows.functions.schemas import check_schema
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.function import BUILT_IN, FunctionId
from rushes.model.hosting import Declaration, Hosted


def configured(config: Path | None) -> dict[FunctionId, Hosted]:
    found: dict[FunctionId, Hosted] = {}
    for reference, hosted in load_config(config).functions.items():
        function = FunctionId.of(reference)
        if function.name in BUILT_IN or function in found:
            raise RushesError(Code.INVALID_REQUEST, f"functions.{reference}: {function} exists already.")
        found[function] = hosted
    return found


@asynccontextmanager
async def hosting(function: FunctionId, hosted: Hosted, config: Path, scratch: Path) -> AsyncIterator[Host]:
    """Paths in the config are relative to its own folder, which is also where programs run."""
    command, folder = python_command(hosted.python) if hosted.python else list(hosted.command), config.absolute().parent
    declaration = Declaration(**{name: getattr(hosted, name) for name in Declaration.model_fields})
    if hosted.python:
        try:
            describing = Program([*command, "--describe"], True, hosted, folder, scratch)
            reply, _ = await describing.ask(Request(id="describe", input={}))
            await describing.close()
        except RushesError as error:
            cause = error.log[-1] if error.log else error.message
            raise RushesError(Code.FUNCTION_FAILED, f"{function} cannot be loaded: {cause}", error.log) from None
        declaration = Declaration.model_validate(reply.output)
    check_schema(declaration.input_schema, f"functions.{function}.input_schema")
    program = Program(command, bool(hosted.python) if hosted.warm is None else hosted.warm, hosted, folder, scratch)
    try:
        yield Host(declaration, lambda invocation: program.ask(invocation.request))
    finally:
        await program.close()
