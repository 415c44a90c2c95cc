"""The one place where ffmpeg and ffprobe are run."""

import asyncio
import errno
import functools
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import structlog

from rushes.lifeline import Lifeline
from rushes.media.reader import Readable, serve
from rushes.model.errors import Code, RushesError
from rushes.tasks import first_of, together, wait_at_most
from rushes.telemetry.spans import span

log = structlog.get_logger()

_NOISE = re.compile(r"http://127\.0\.0\.1:\d+/\w+| @ 0x[0-9a-f]+")
_DAMAGE = re.compile(rb"Error submitting packet to decoder|Decoding error")
_CHANGE = re.compile(rb"Changing video frame properties|Reconfiguring filter graph")
_NO_SPACE = os.strerror(errno.ENOSPC)
_CPU_TIME = re.compile(rb"bench: utime=([\d.]+)s stime=([\d.]+)s")
_TOO_MANY_DECODING_ERRORS = 69
_NICENESS = 10
# For an output whose frames are the run's progress. They are counted in a file, since a pipe would wake us for each.
TALLIED = {"stats_enc_post": "tally", "stats_enc_post_fmt": "."}
_TALLY_SECONDS = 0.2
# On GKE, only LD_LIBRARY_PATH leads to the driver.
_CARDS = {name: value for name, value in os.environ.items() if name.startswith("CUDA_") or name == "LD_LIBRARY_PATH"}


class Refused(RushesError):
    """ffmpeg ended of its own accord with an error, as against being killed or hanging."""


class Exit(NamedTuple):
    status: int
    log: list[str]  # the last lines


@dataclass
class Runner:
    """Runs the commands of one task, in its scratch folder."""

    ffmpeg: Path
    folder: Path
    stall_seconds: float = 120
    on_progress: Callable[[float], None] = lambda fraction: None
    metered: bool = False  # it adds up ffmpeg's CPU time, for which ffmpeg must say more than warnings
    gives_way: bool = field(default=False, init=False)  # to the work that a reviewer is waiting for
    cpu_seconds: float = field(default=0, init=False)
    met_damage: bool = field(default=False, init=False)  # in the last run, a decoder refused a packet
    met_change: bool = field(default=False, init=False)  # likewise, the frames changed their size, levels or pool
    _active_at: float = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.out = self.folder / "out"  # what is written here is the task's result
        self.out.mkdir()

    def serve(self, readable: Readable) -> AbstractAsyncContextManager[str]:
        return serve(readable, self._note_activity)

    async def run(
        self, arguments: Sequence[str], *, frames: int = 0, seconds: float = 0, level: str = "warning"
    ) -> list[str]:
        """Run ffmpeg, which should make so many frames or seconds. Returns its last lines."""
        seen: dict[bytes, bytes] = {}
        self.met_damage = self.met_change = False
        (tally := self.folder / TALLIED["stats_enc_post"]).unlink(missing_ok=True)

        def on_lines(lines: list[bytes]) -> None:
            for key, _, value in (line.partition(b"=") for line in lines):
                if key in (b"frame", b"tally", b"out_time_us", b"total_size") and seen.get(key) != value:
                    seen[key] = value
                    self._note_activity()
                    if key in (b"frame", b"tally") and frames:
                        self.on_progress(min(1, int(value) / frames))
                    elif key == b"out_time_us" and seconds and value.isdigit():
                        self.on_progress(min(1, int(value) / 1e6 / seconds))

        async def count() -> None:
            while True:
                await asyncio.sleep(_TALLY_SECONDS)
                with suppress(FileNotFoundError):
                    on_lines([b"tally=%d" % (tally.stat().st_size // len(".\n"))])

        flags = ["-nostdin", "-nostats", "-y", "-progress", "pipe:1", "-loglevel", level]
        flags += cpu_flags()
        flags += ["-benchmark", "-loglevel", "info"] if self.metered else []
        ended: Exit = await first_of(self._execute(self.ffmpeg, [*flags, *arguments], on_lines), count())
        status, tail = ended
        if status == _TOO_MANY_DECODING_ERRORS:
            raise Refused(Code.UNDECODABLE, "Most of the file cannot be decoded.", tail)
        if status:
            raise _failure("ffmpeg", status, tail)
        return tail

    async def probe(self, arguments: Sequence[str], on_lines: Callable[[list[bytes]], None]) -> Exit:
        """Run ffprobe. Status 1 is its verdict on the file, and is left to the caller."""

        def noting(lines: list[bytes]) -> None:
            self._note_activity()
            on_lines(lines)

        ffprobe = self.ffmpeg.with_name("ffprobe")
        result = await self._execute(ffprobe, ["-loglevel", "warning", *arguments], noting)
        if result.status not in (0, 1):
            raise _failure("ffprobe", *result)
        return result

    def _note_activity(self) -> None:
        self._active_at = time.monotonic()

    async def _execute(self, program: Path, arguments: list[str], on_lines: Callable[[list[bytes]], None]) -> Exit:
        log.debug("running", program=program.name, arguments=(shown := _NOISE.sub("", " ".join(arguments))))
        with span(program.name) as attributes, closing(Lifeline()) as lifeline:
            process = await asyncio.create_subprocess_exec(
                program,
                "-hide_banner",
                *arguments,
                cwd=self.folder,
                env={"SVT_LOG": "1", **_CARDS},  # it handles strangers' files, so it gets no credentials
                stdin=lifeline.stdin,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                # A Ctrl-C must not reach it: it would end its output early, and cleanly. A session of its own
                # would also get its own share of the CPU from Linux, however nice it is.
                process_group=0,
            )
            lifeline.tie(process.pid)
            _schedule(process.pid, self.gives_way)
            attributes["process.command_line"] = shown
            ended = await self._follow(process, program.name, on_lines)
            attributes["process.exit.code"] = ended.status
            return ended

    async def _follow(
        self, process: asyncio.subprocess.Process, name: str, on_lines: Callable[[list[bytes]], None]
    ) -> Exit:
        tail: deque[str] = deque(maxlen=20)
        assert process.stdout and process.stderr

        def keep(lines: list[bytes]) -> None:
            self.met_damage |= any(map(_DAMAGE.search, lines))
            self.met_change |= any(map(_CHANGE.search, lines))
            for spent in filter(None, map(_CPU_TIME.match, lines)):
                self.cpu_seconds += float(spent[1]) + float(spent[2])
            texts = (_NOISE.sub("", line.decode(errors="replace")).strip()[:300] for line in lines)
            tail.extend(filter(None, texts))

        async def watch() -> None:
            self._note_activity()
            while process.returncode is None:
                if (left := self._active_at + self.stall_seconds - time.monotonic()) <= 0:
                    message = f"{name} read and wrote nothing for {self.stall_seconds:g} s."
                    raise RushesError(Code.FFMPEG_STALLED, message, tail)
                await wait_at_most(left, process.wait())

        try:
            await together(_read_lines(process.stdout, on_lines), _read_lines(process.stderr, keep), watch())
        finally:
            if process.returncode is None:
                process.kill()  # its output is thrown away, so there is nothing for it to finish
                await process.communicate()
        if any(_NO_SPACE in line for line in tail):  # whatever its status, what it lacks says nothing of the source
            raise RushesError(Code.DISK_FULL, log=tail)
        return Exit(await process.wait(), list(tail))


@functools.cache
def cpu_flags() -> list[str]:
    """The scaler gathers pixels with an instruction that is slow on AMD, which ffmpeg knows only of older models.

    Without it the frames are the same, and scaling takes a third less time.
    """
    about = Path("/proc/cpuinfo")
    return ["-cpuflags", "+slowgather"] if about.exists() and "AuthenticAMD" in about.read_text() else []


def _schedule(pid: int, gives_way: bool) -> None:
    """Its threads start later, and inherit this. As batch work, they do not interrupt one another for every frame."""
    with suppress(OSError):  # it has ended already, or may not be changed
        os.setpriority(os.PRIO_PROCESS, pid, os.nice(0) + _NICENESS * gives_way)
        if sys.platform == "linux":
            os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))


async def _read_lines(stream: asyncio.StreamReader, on_lines: Callable[[list[bytes]], None]) -> None:
    rest = b""
    while block := await stream.read(2**16):
        *lines, rest = (rest + block).split(b"\n")
        on_lines(lines)
    on_lines([rest] if rest else [])


def _failure(program: str, status: int, tail: list[str]) -> RushesError:
    if status < 0:
        return RushesError(Code.FFMPEG_KILLED, f"{program} was killed by signal {-status}.", tail)
    cause = f": {tail[-1]}" if tail else "."
    return Refused(Code.FFMPEG_FAILED, f"{program} exited with status {status}{cause}", tail)
