"""The functions that come with Rushes. Those that run a model do so in a warm process, and the rest in the worker."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args, get_type_hints

from rushes.flows.functions.decorator import Function
from rushes.flows.functions.host import Host, Invocation
from rushes.flows.functions.program import Program, python_command
from rushes.flows.functions.protocol import Reply
from rushes.flows.lab.report import lab_report
from rushes.flows.lab.trial import lab_trial
from rushes.flows.understanding.analyze import analyze
from rushes.flows.understanding.label import label
from rushes.flows.understanding.transcribe import transcribe
from rushes.model.base import Model, parse
from rushes.model.config import load_config
from rushes.model.errors import Code, RushesError
from rushes.model.function import Finding, FunctionId
from rushes.model.hosting import Declaration

Body = Callable[[Any, Invocation], Awaitable[tuple[Model, list[Finding]]]]

_IN_WORKER: dict[str, Body] = {"analyze": analyze, "lab-trial": lab_trial, "lab-report": lab_report}
_WITH_MODEL: dict[str, tuple[Function[Any, Any], str]] = {
    "transcribe": (transcribe, "speech"),
    "label": (label, "labels"),
}
_HUB_ENV = ("HOME", "XDG_CACHE_HOME", "HF_*", "*_PROXY", "*_proxy", "SSL_CERT_*", "REQUESTS_CA_BUNDLE")
_DEVICE_ENV = ("CUDA_*", "LD_LIBRARY_PATH", "OMP_NUM_THREADS")
_QUIET = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}


@cache
def declarations() -> dict[str, Declaration]:
    own = {name: _in_worker(body).declaration for name, body in _IN_WORKER.items()}
    return own | {name: function.declaration for name, (function, _) in _WITH_MODEL.items()}


class BuiltIns:
    def __init__(self, config: Path | None, scratch: Path) -> None:
        self._models, self._scratch = load_config(config).models, scratch
        self._folder = config.absolute().parent if config else scratch
        self._hosts: dict[FunctionId, Host] = {}
        self._programs: list[Program] = []

    def host(self, function: FunctionId) -> Host:
        if function.version != 1 or function.name not in declarations():
            message = f"{function} is not served on this queue. Its own is {function.queue}."
            raise RushesError(Code.UNKNOWN_FUNCTION, message)
        if function not in self._hosts:
            body = _IN_WORKER.get(function.name)
            self._hosts[function] = _in_worker(body) if body else self._with_model(function.name)
        return self._hosts[function]

    async def close(self) -> None:
        for program in self._programs:
            await program.close()

    def _with_model(self, name: str) -> Host:
        function, setting = _WITH_MODEL[name]
        if not (model := getattr(self._models, setting)):
            raise RushesError(Code.UNKNOWN_FUNCTION, f"{name} needs a model: set models.{setting} in RUSHES_CONFIG.")
        if not find_spec("transformers") or not find_spec("torch"):
            message = f"{name} needs the `models` extra on this worker: pip install '.[models]'"
            raise RushesError(Code.UNKNOWN_FUNCTION, message)
        terms = self._models.replace(
            env={**_QUIET, **self._models.env, "MODEL": model},
            pass_env=(*_HUB_ENV, *_DEVICE_ENV, *self._models.pass_env),
        )
        program = Program(python_command(f"{function.__module__}:{name}"), True, terms, self._folder, self._scratch)
        self._programs.append(program)
        return Host(function.declaration, lambda invocation: program.ask(invocation.request))


def _in_worker(body: Body) -> Host:
    hints = get_type_hints(body)
    takes, gives = hints["given"], get_args(hints["return"])[0]

    async def run(invocation: Invocation) -> tuple[Reply, list[str]]:
        output, findings = await body(parse(takes, invocation.request.input, "input"), invocation)
        return Reply(output=output.model_dump(mode="json"), findings=findings), []

    schemas = {"input_schema": takes.model_json_schema(), "output_schema": gives.model_json_schema()}
    return Host(Declaration(description=inspect.getdoc(body) or "", **schemas), run)
