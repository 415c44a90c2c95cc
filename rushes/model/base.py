from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from rushes.model.errors import Code, RushesError


class Model(BaseModel):
    """A record that Rushes writes. Unknown fields are ignored, so an older release can read a newer one's."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def from_record(cls, data: str | bytes) -> Self:
        """Unknown fields are ignored even in what people wrote, since the release that stored it has checked that."""
        return cls.model_validate_json(data, extra="ignore")

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def to_json(self) -> bytes:
        return self.model_dump_json().encode()

    def fingerprint(self) -> str:
        return sha256(self.to_json()).hexdigest()[:16]


class Strict(Model):
    """Something that people write. An unknown field is a typing mistake."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def parse[M: Model](kind: type[M], data: object, origin: str) -> M:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise RushesError(Code.INVALID_REQUEST, f"{origin}: {explain(error.errors())}") from None


def explain(errors: Any) -> str:
    """Pydantic's errors as one sentence that names the fields."""
    return "; ".join(
        f"{'.'.join(map(str, error['loc'])) or 'top level'}: {error['msg'].removeprefix('Value error, ')}"
        for error in errors
    )


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """A repeated key would silently replace the first, such as a policy's number of approvers."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1}: {key.value} is there twice.")
            seen.add(str(key.value))
        return node


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return yaml.load(file, _Loader) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:  # a ValueError for a date such as 2030-02-30
        raise RushesError(Code.INVALID_REQUEST, f"{path.name}: {' '.join(str(error).split())}") from None
