"""The JSON Schema of flows, for editors."""

from typing import Any

from rushes.model.flow import KINDS, Flow


def json_schema() -> dict[str, Any]:
    schema = Flow.model_json_schema()
    for name in ("Step", "Action"):
        model = schema["$defs"][name]
        model["oneOf"] = [{"required": [kind]} for kind in KINDS if kind in model["properties"]]
    schema["properties"]["steps"]["additionalProperties"] = False  # a name that does not fit the pattern
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
