"""`make demo`: takes FILE, or a generated clip, to a published stream in OUT, and says how to watch it."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rushes.settings import load_settings
from workers import toolchain

CLIP = "testsrc2=s=1280x720:r=30:d=12[out0];sine=f=330:b=2:d=12[out1]"


def main() -> int:
    ffmpeg = asyncio.run(toolchain.find(toolchain.FFMPEG, load_settings().ffmpeg))
    out = Path(os.environ.get("OUT") or "out").absolute()
    with tempfile.TemporaryDirectory() as folder:
        if not (source := os.environ.get("FILE")):
            source = f"{folder}/demo.mp4"
            making = [str(ffmpeg), "-v", "error", "-f", "lavfi", "-i", CLIP, "-preset", "ultrafast", source]
            subprocess.run(making, check=True)
        rushes = [sys.executable, "-m", "workers", "run", "--approve", "--json", "--out", str(out), "--", source]
        done = subprocess.run(rushes, stdout=subprocess.PIPE)
    if done.returncode:
        asset = json.loads(done.stdout or "{}")
        print(asset["error"]["message"] if "state" in asset else "The demo did not run.", file=sys.stderr)
        return done.returncode
    outputs = json.loads(done.stdout)["outputs"]
    stream = out / Path(outputs.get("hls") or next(iter(outputs.values()))).name
    print(f"\nPublished to {out}\n\nWatch it:\n  {shlex.join([str(ffmpeg.with_name('ffplay')), str(stream)])}")
    if "download" in outputs:
        print(f"or open this in a browser:\n  {outputs['download']}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
