"""The peak memory of each Python process while a 5 GB source goes through `rushes run` and a running stack."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.sources import camera
from tests.support.rushes_command import Processes
from tests.support.tools import ffmpeg


def peaks(command, *others):
    """Follows the command to its end. The kernel keeps each process's high-water mark, so no peak is missed."""
    found, started = {}, time.perf_counter()
    while command.poll() is None:
        for root in (command, *others):
            with suppress(psutil.Error, OSError, IndexError):
                for process in (psutil.Process(root.pid), *psutil.Process(root.pid).children()):
                    if "python" in Path(process.exe()).name:
                        status = Path(f"/proc/{process.pid}/status").read_text()
                        role = next(word for word in process.cmdline()[2:] if word in ROLES)
                        found[role] = int(status.split("VmHWM:")[1].split()[0]) * 1024
        time.sleep(0.1)
    assert command.returncode == 0, command.log.read_text()
    sizes = ", ".join(f"{role} {size / 1e6:.0f} MB" for role, size in found.items())
    print(f"{sizes} ({time.perf_counter() - started:.0f} s)", flush=True)


ROLES = ("run", "up", "worker", "submit", "status")


def main():
    with tempfile.TemporaryDirectory() as folder:
        source, rushes = Path(folder, "big.mov"), Processes(Path(folder, "home"))
        # Uncompressed, so that all of the 5 GB is read, and the encode is still short.
        ffmpeg("-i", camera(120), "-c:v", "rawvideo", "-pix_fmt", "uyvy422", "-c:a", "copy", source)
        print(f"{source.stat().st_size / 1e9:.1f} GB")
        try:
            peaks(rushes.start("run", source, "--approve", "--out", Path(folder, "out")))
            stack = rushes.up()
            peaks(rushes.start("submit", source), stack)
            peaks(rushes.start("status", rushes.json("list")[0]["id"], "--wait", "in_review"), stack)
        finally:
            rushes.close()


if __name__ == "__main__":
    main()
