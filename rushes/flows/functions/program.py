"""A function's processes: started for each call, or kept warm until they have been idle.

Nothing tells which call a late line of the log belongs to. So a process serves one tenant, or its log goes to none.
"""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

import structlog
from pydantic import ValidationError

from rushes.flows.functions.protocol import Reply, Request
from rushes.lifeline import Lifeline
from rushes.model import limits
from rushes.model.base import explain
from rushes.model.errors import Code, RushesError
from rushes.model.hosting import Process
from rushes.tasks import first_of

log = structlog.get_logger()
_LOG_BYTES = 4096


def python_command(target: str) -> list[str]:
    # -P keeps the function's folder from shadowing what Rushes itself imports. -u gets its prints into the log in time.
    return [sys.executable, "-P", "-u", "-m", "rushes.flows.functions", target]


class Program:
    def __init__(self, command: Sequence[str], warm: bool, terms: Process, cwd: Path, scratch: Path) -> None:
        self._command, self._warm, self._terms, self._cwd, self._scratch = command, warm, terms, cwd, scratch
        self._slots = asyncio.Semaphore(terms.slots)
        self._idle: dict[_Child, asyncio.TimerHandle] = {}  # the one that worked last is last
        self._busy = 0

    async def ask(self, request: Request) -> tuple[Reply, list[str]]:
        """The reply and the log. A cancel, or a reply that breaks the protocol, ends the process."""
        async with self._slots:
            self._busy += 1
            try:
                return await self._ask(await self._child_for(request.tenant), request)
            finally:
                self._busy -= 1

    async def _ask(self, child: _Child, request: Request) -> tuple[Reply, list[str]]:
        try:
            reply, lines = await child.ask(request, self._warm), child.take_log()
        except BaseException:
            await child.end()
            raise
        if self._warm:
            self._idle[child] = asyncio.get_running_loop().call_later(self._terms.idle_seconds, self._retire, child)
        else:
            await child.end()
        return reply, lines

    async def close(self) -> None:
        while self._idle:
            await self._wake(next(iter(self._idle))).end()

    async def _child_for(self, tenant: str) -> _Child:
        """The one that worked last, so that those which are not needed grow idle."""
        for child in [child for child in self._idle if not child.alive]:
            self._retire(child)
        for child in reversed(self._idle):
            if self._terms.shared or tenant in child.tenants:
                return self._wake(child)
        if self._busy + len(self._idle) > self._terms.slots:
            await self._wake(next(iter(self._idle))).end()
        return await _Child.start(self._command, self._terms, self._cwd, self._scratch)

    def _wake(self, child: _Child) -> _Child:
        self._idle.pop(child).cancel()
        return child

    def _retire(self, child: _Child) -> None:
        self._wake(child).kill()


class _Child:
    def __init__(self, process: asyncio.subprocess.Process, home: Path) -> None:
        self._process, self._home = process, home
        self.tenants: set[str] = set()  # that it has worked for
        self._lifeline = Lifeline()
        self._lifeline.tie_group(process.pid)

    @classmethod
    async def start(cls, command: Sequence[str], terms: Process, cwd: Path, scratch: Path) -> _Child:
        home = Path(tempfile.mkdtemp(dir=scratch))
        bare = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8", "HOME": str(home), "TMPDIR": str(home)}
        passed = {name: os.environ[name] for each in terms.pass_env for name in os.environ if fnmatchcase(name, each)}
        try:
            # A file and no pipe: all that was logged before a reply is then there when the reply is.
            with (home / ".log").open("ab") as file:
                process = await asyncio.create_subprocess_exec(
                    *command,
                    cwd=cwd,
                    env=bare | passed | terms.env,
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=file,
                    start_new_session=True,
                    limit=limits.FUNCTION_REPLY_BYTES,
                )
        except OSError as error:
            shutil.rmtree(home)
            raise RushesError(Code.FUNCTION_FAILED, f"{command[0]} cannot be started: {error.strerror}.") from None
        return cls(process, home)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def ask(self, request: Request, warm: bool) -> Reply:
        assert self._process.stdin
        if self.tenants and (late := self._read_log()):
            log.info("a function wrote after its reply", log=late)
        self.tenants.add(request.tenant)
        self._process.stdin.write(request.to_json() + b"\n")
        if not warm:
            self._process.stdin.close()
        text = await first_of(self._read(warm), self._end_leftovers())
        if not (warm and text) and ((status := await self._process.wait()) or not text.strip()):
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise self._failure(f"The program {ending}" + ("" if text.strip() else " and gave no reply"), with_log=True)
        try:
            reply = Reply.model_validate_json(text.removeprefix(b"\xef\xbb\xbf"))  # as .NET writes UTF-8
        except ValidationError as error:
            if len(self.tenants) > 1:  # a stray line may be left from another's call
                raise self._failure("The program's reply is not valid") from None
            said = text[:80].decode(errors="replace").strip()
            raise self._failure(f"The program's reply {said!r} is not valid: {explain(error.errors()[:3])}") from None
        # A stray line would otherwise answer the next call, which may be another tenant's.
        if warm and reply.id != request.id:
            raise self._failure("A warm program's reply must have the request's id")
        return reply

    async def _end_leftovers(self) -> NoReturn:
        """A child that it leaves behind would hold stdout open, and asyncio's `wait` waits for that too."""
        while True:
            await asyncio.sleep(0.2)
            if not self.alive:
                self._kill_group()

    async def _read(self, warm: bool) -> bytes:
        assert self._process.stdout
        with suppress(ValueError):  # how asyncio refuses a line over its limit
            if warm:
                return await self._process.stdout.readline()
            try:
                await self._process.stdout.readexactly(limits.FUNCTION_REPLY_BYTES + 1)
            except asyncio.IncompleteReadError as ended:
                return ended.partial
        raise self._failure(f"The program's reply is over {limits.FUNCTION_REPLY_BYTES // 2**20} MiB")

    def _failure(self, message: str, with_log: bool = False) -> RushesError:
        lines = self.take_log()
        said = f"{message}: {lines[-1][:300]}" if with_log and lines else f"{message}."
        return RushesError(Code.FUNCTION_FAILED, said, lines)

    def take_log(self) -> list[str]:
        lines = self._read_log()
        if lines and len(self.tenants) > 1:
            log.info("a function that tenants share wrote", log=lines)
            return []
        return lines

    def _read_log(self) -> list[str]:
        with suppress(FileNotFoundError), (self._home / ".log").open("r+b") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_BYTES))
            if text := file.read(_LOG_BYTES).decode(errors="replace"):
                file.truncate(0)
            return [line.rstrip() for line in text.splitlines() if line.strip()]
        return []

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def kill(self) -> None:
        if self.alive:
            self._kill_group()
        self._lifeline.close()  # which takes what it has left running
        shutil.rmtree(self._home, ignore_errors=True)

    async def end(self) -> None:
        assert self._process.stdout
        self.kill()
        await self._process.stdout.read()
        await self._process.wait()
