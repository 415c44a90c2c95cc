"""What expressions can read. A scope holds it by dotted name, so that only the parts that are read are fetched."""

from collections.abc import Mapping
from typing import Any

from rushes.flows.expressions import expressions_in, reads
from rushes.model.asset import Asset
from rushes.model.flow_run import StepRun, Value

Scope = dict[str, Value]

# Not the caller's metadata, which never enters a history.
ASSET_FIELDS = {"id", "title", "tenant", "state", "priority", "batch", "source", "facts", "revision", "stage"}
ASSET_FIELDS |= {"decision", "error", "flags", "outputs"}
RUN_FIELDS = ("id", "hook", "tenant")
STEP_FIELDS = ("output", "findings", "state", "error")


def of_asset(asset: Asset) -> dict[str, Any]:
    return asset.model_dump(mode="json", include=ASSET_FIELDS)


def of_step(step: StepRun) -> Scope:
    error = step.error and {"code": step.error.code.value, "message": step.error.message}
    fields = (step.value("output"), step.value("findings"), Value(data=step.state), Value(data=error))
    return {f"{step.name}.{name}": value for name, value in zip(STEP_FIELDS, fields, strict=True)}


def read_by(template: Any, scope: Mapping[str, Value]) -> Scope:
    paths = (path for _, expression in expressions_in(template) for path in reads(expression))
    names = (
        name
        for path in paths
        for name in (path[0], *(f"{path[0]}.{field}" for field in path[1:2] or STEP_FIELDS))
        if name in scope
    )
    return {name: scope[name] for name in names}


def nested(scope: Mapping[str, Value]) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for name, value in scope.items():
        first, _, second = name.partition(".")
        variables[first] = variables.get(first, {}) | {second: value.data} if second else value.data
    return variables
