"""Finding ffmpeg and Temporal, or installing pinned conda-forge builds into the user's cache."""

import asyncio
import fcntl
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
lazy import rattler

from rushes.model.errors import Code, RushesError


@dataclass(frozen=True)
class Tool:
    program: str
    package: str  # a conda spec
    version_flag: str = "--version"
    suits: Callable[[str], bool] = lambda version: True
    needs: str = ""


def _ffmpeg_suits(version: str) -> bool:
    major = re.match(r"ffmpeg version n?(\d+)\.", version)
    libraries = ("libx264", "libx265", "libsvtav1", "libmp3lame", "libwebp", "libdav1d")
    return bool(major and int(major[1]) >= 9) and all(f"--enable-{name}" in version for name in libraries)


def _temporal_suits(version: str) -> bool:
    server = re.search(r"Server (\d+)\.(\d+)", version)
    return bool(server and (int(server[1]), int(server[2])) >= (1, 31))


FFMPEG = Tool(
    "ffmpeg",
    "ffmpeg 9.0.* gpl*",
    "-version",
    _ffmpeg_suits,
    "ffmpeg 9 or later with libx264, libx265, libsvtav1, libdav1d, libmp3lame and libwebp",
)
TEMPORAL = Tool("temporal", "temporalio-cli 1.7.*", "--version", _temporal_suits, "Temporal CLI 1.7 or later")


async def find(tool: Tool, configured: Path | None = None) -> Path:
    if configured:
        path = Path(shutil.which(configured) or configured).absolute()
        if not tool.suits(version_of(tool, path)):
            raise RushesError(Code.INVALID_REQUEST, f"{configured} is not {tool.needs}.")
        return path
    if (found := shutil.which(tool.program)) and tool.suits(version_of(tool, Path(found))):
        return Path(found).absolute()
    return await _installed(tool)


def version_of(tool: Tool, path: Path) -> str:
    try:
        return subprocess.run([path, tool.version_flag], capture_output=True, text=True, timeout=30).stdout
    except OSError, subprocess.TimeoutExpired:
        return ""


def cache() -> Path:
    return platformdirs.user_cache_path("rushes")


async def _installed(tool: Tool) -> Path:
    prefix = cache() / re.sub(r"[^\w.]+", "-", tool.package.replace(".*", "")).strip("-")
    ready = prefix / ".ready"
    if not ready.exists():
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / ".lock").open("w") as lock:
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
            if not ready.exists():
                await _install(tool, prefix)
                ready.touch()
    return prefix / "bin" / tool.program


async def _install(tool: Tool, prefix: Path) -> None:
    print(f"Installing {tool.package} from conda-forge into {prefix}. This happens once.", file=sys.stderr)
    try:
        platform = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [tool.package], virtual_packages=platform)
        await rattler.install(records, prefix, show_progress=True)
    except Exception as error:  # rattler's errors share no base class
        message = f"{tool.program} could not be installed: {error} Put {tool.needs or 'it'} on PATH instead."
        raise RushesError(Code.UNAVAILABLE, message) from error
