"""How the operator's config names the programs behind functions. Nothing that is sent to the API has these fields."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rushes.model.base import Strict

NAME = "[a-z][a-z0-9_-]{0,47}"
Reference = Annotated[str, Field(pattern=f"^{NAME}(@[1-9][0-9]{{0,5}})?$")]


class Frames(Strict):
    """Pictures of the asset, as JPEG files."""

    every_seconds: float = Field(1, ge=0.01, le=3600)
    size: int = Field(360, ge=64, le=4320)  # as a rung's


class Sound(Strict):
    """The asset's default sound track, as one mono 16-bit WAV file."""

    rate: int = Field(16_000, ge=8000, le=48_000)


class Declaration(Strict):
    """What a function says of itself. Python's decorator fills this in, and the config does for other programs."""

    description: str = ""
    input_schema: dict[str, Any] = {"type": "object"}
    output_schema: dict[str, Any] = {}
    frames: Frames | None = None
    sound: Sound | None = None


class Process(Strict):
    slots: int = Field(1, ge=1, le=1000)  # calls at once, each in a process of its own
    idle_seconds: float = Field(300, gt=0)
    shared: bool = False  # whether a warm process serves all tenants, and not only one
    env: dict[str, str] = {}
    pass_env: tuple[str, ...] = ()  # of the worker's own variables; HF_* is a pattern


class Hosted(Process, Declaration):
    python: str | None = Field(None, pattern=r"^.+:\w+$")  # FILE.py:NAME or MODULE:NAME
    command: tuple[str, ...] = ()
    warm: bool | None = None  # by default Python is, and a command is not
    rate_limit: float | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        if bool(self.python) == bool(self.command):
            raise ValueError("give either python or command")
        if self.python and (said := self.model_fields_set & set(Declaration.model_fields)):
            raise ValueError(f"a Python function states its own {min(said)}")
        return self


class Models(Process):
    """For the built-in functions that run a model: names on the Hugging Face hub, or folders."""

    speech: str = "openai/whisper-small"
    labels: str | None = None
    shared: bool = True  # or each tenant's turn would load the model again
