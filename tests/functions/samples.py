"""Functions for the tests, written as their authors would."""

import asyncio
import hashlib
import os
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rushes.flows.functions import Code, Context, Frames, RushesError, Sound, function


class Box(BaseModel):
    width: int
    height: int = 2


@function
async def area(box: Box, unit: Literal["px", "cm"] = "px") -> str:
    """Multiply the sides.

    This part is not listed.
    """
    await asyncio.sleep(0)
    print("measuring", box.width)
    return f"{box.width * box.height} {unit}"


@function
def area_again(side: int) -> int:
    return side * side


@function
def act(what: str, path: str = "") -> dict:
    match what:
        case "refuse":
            raise RushesError(Code.UNDECODABLE, "No.")
        case "raise":
            print("about to")
            return {"ratio": 1 / 0}
        case "crash":
            os._exit(7)
        case "mistype":
            return "text"
        case "nan":
            return {"score": float("nan")}
        case "flood":
            return {"text": "x" * 300_000}
        case "hang":
            child = subprocess.Popen(["sleep", "600"])
            Path(path).write_text(f"{os.getpid()} {child.pid}\n")
            time.sleep(600)
    return {"pid": os.getpid(), "env": dict(os.environ), "at": time.time()}


@function(frames=Frames(every_seconds=0.5, size=180), sound=Sound(rate=8000))
def look(context: Context, keep: str) -> str:
    """Copy the media to where the test can judge it."""
    for frame in context.frames:
        Path(keep, f"{frame.time}.jpg").write_bytes(frame.path.read_bytes())
    Path(keep, "sound.wav").write_bytes(context.sound.read_bytes())
    (context.folder / "page.html").write_text("<script>alert(1)</script>")
    context.note("seen", "<b>all</b> of it")
    context.note("spot", start=0.25, end=0.75, severity="warning")
    with urllib.request.urlopen(context.asset.source_url) as source:
        return hashlib.sha256(source.read()).hexdigest()
