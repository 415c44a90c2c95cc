"""A profile says how to encode."""

import base64
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from rushes.model import limits
from rushes.model.base import Strict, parse, read_yaml
from rushes.model.errors import Code, RushesError
from rushes.model.pools import POOL_NAME

Codec = Literal["h264", "hevc", "av1"]
Preset = Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower"]
Mp3Bitrate = Literal[32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320]
Seconds = Annotated[float, Field(ge=0, le=limits.SECONDS)]


class RungSpec(Strict):
    size: int = Field(ge=64, le=4320)
    codec: Codec = "h264"
    crf: float | None = Field(None, ge=1, le=45)  # in place of the profile's
    max_kbps: int | None = Field(None, ge=16, le=200_000)
    priority: int | None = Field(None, ge=1, le=5)  # in place of the asset's
    optional: bool = False  # under load it is left for later

    @model_validator(mode="before")
    @classmethod
    def _from_size(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = value.removesuffix("p")
        return {"size": value} if isinstance(value, int | str) else value


class Video(Strict):
    rungs: tuple[RungSpec, ...] = Field(
        default_factory=lambda: tuple(RungSpec(size=size) for size in (1080, 720, 480, 360)),
        min_length=1,
        max_length=16,
    )
    segment_seconds: float = Field(4, ge=1, le=30)
    chunk_seconds: float | None = Field(None, gt=0, le=3600)
    crf: float = Field(23, ge=1, le=45)
    preset: Preset = "superfast"
    shared_analysis: bool = False
    passthrough: bool = True
    scores: bool = False
    max_fps: int = Field(60, ge=10, le=60)
    deinterlace: Literal["fields", "frames"] = "fields"
    hls_segments: Literal["cmaf", "ts"] = "cmaf"
    queue: Literal["cpu", "gpu"] = "cpu"

    @model_validator(mode="after")
    def _something_to_share(self) -> Self:
        if self.shared_analysis and self.preset in ("ultrafast", "superfast"):
            raise ValueError("shared_analysis needs the preset veryfast or a slower one")
        return self


class Audio(Strict):
    kbps: int = Field(128, ge=32, le=512)
    loudness: float | None = Field(None, ge=-40, le=-5)


class Music(Strict):
    bitrates: tuple[Mp3Bitrate, ...] = Field((192, 128, 64), min_length=1)
    flac: bool = False
    preview_start: Seconds = 0
    preview_seconds: float = Field(30, ge=1, le=30)
    public: Literal["all", "preview"] = "all"


class Trim(Strict):
    start: Seconds = 0
    end: Seconds | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise ValueError("end must come after start")
        return self


class Watermark(Strict):
    # Never a path: a request carries the picture itself, and a job the hash under which it was stored.
    image: str = Field(pattern=r"^(data:[\w/]*;base64,[A-Za-z0-9+/]+=*|sha256:[0-9a-f]{64})$")
    corner: Literal["top-left", "top-right", "bottom-left", "bottom-right"] = "bottom-right"
    width: float = Field(0.15, gt=0, le=1)
    opacity: float = Field(1, gt=0, le=1)


class Profile(Strict):
    video: Video | None = Field(default_factory=Video)  # None takes only the sound, as music
    audio: Audio = Field(default_factory=Audio)
    music: Music = Field(default_factory=Music)
    trim: Trim = Field(default_factory=Trim)
    watermark: Watermark | None = None
    reuse: bool = True
    pool: str | None = Field(None, pattern=POOL_NAME)

    @model_validator(mode="after")
    def _one_queue(self) -> Self:
        if self.pool and self.video and self.video.queue == "gpu":
            raise ValueError("pool cannot be combined with video.queue: gpu")
        return self


_BUILT_IN: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"video": {"preset": "ultrafast", "crf": 26}},
    "efficient": {"video": {"preset": "medium", "crf": 26.5, "shared_analysis": True, "passthrough": False}},
    "hevc": {"video": {"rungs": [{"size": size, "codec": "hevc"} for size in (2160, 1080, 720, 480, 360)]}},
    "av1": {"video": {"rungs": [{"size": size, "codec": "av1"} for size in (2160, 1080, 720, 480, 360)]}},
    "music": {"video": None},
}


def _files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for pattern in ("*.yml", "*.yaml") for path in folder.glob(pattern)}


def profile_names(folder: Path) -> list[str]:
    return sorted({*_files(folder), *_BUILT_IN})


def named_profile(name: str, folder: Path) -> Profile:
    """The operator's profile of that name, or else the built-in one."""
    if name in (files := _files(folder)):
        return load_profile(files[name])
    if name in _BUILT_IN:
        return parse(Profile, _BUILT_IN[name], name)
    known = ", ".join(profile_names(folder))
    raise RushesError(Code.INVALID_REQUEST, f"There is no profile {name!r}. There are: {known}.")


def load_profile(path: Path) -> Profile:
    """Read a profile file, taking in the watermark that it names."""
    data = read_yaml(path)
    match data:
        case {"watermark": {"image": str(image)}} if not image.startswith("data:"):
            try:
                picture = (path.parent / image).read_bytes()
            except OSError as error:
                raise RushesError(Code.INVALID_REQUEST, f"{path.name}: watermark.image: {error}") from None
            data["watermark"]["image"] = "data:;base64," + base64.b64encode(picture).decode()
    return parse(Profile, data, path.name)
