"""Naming the encoder build. Two builds may write different bitstreams, so a rung must come from one."""

import re
import subprocess
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

# The encoders are libraries of their own, and state their versions only when they are opened.
_ENCODERS = ("libx264 -flags +global_header", "libx265 -preset ultrafast", "libsvtav1 -preset 12")
_VERSIONS = re.compile(r"ffmpeg version \S+|264 - core [^-]+|HEVC encoder version \S+|Encoder Lib \S+")


def encoder_build(ffmpeg: Path) -> str:
    """Of ffmpeg, its encoders and this release of Rushes, which chooses their options."""
    return sha256(" ".join([version("rushes"), *versions(ffmpeg)]).encode()).hexdigest()[:8]


def versions(ffmpeg: Path) -> list[str]:
    words = "-nostdin -f lavfi -i color=s=64x64" + "".join(f" -frames:v 1 -c:v {each} -f null -" for each in _ENCODERS)
    log = subprocess.run([ffmpeg, *words.split()], env={}, capture_output=True, text=True).stderr
    return sorted(_VERSIONS.findall(log))
