"""A program under a supervisor, as in production: whatever ends it, it is started again."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager, suppress

import psutil

from tests.support.children import die_with_parent


class Process:
    def __init__(self, name, command, logs, **options):
        self.name, self.command, self._options = name, list(map(str, command)), options
        self._log = logs / f"{name}.log"
        self.lines = []  # of its log, where that is JSON
        self.disturbed = asyncio.Lock()  # one fault at a time
        self._spoke, self._may_run, self._ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._may_run.set()
        self._now = None

    async def supervise(self):
        with self._log.open("ab", buffering=0) as log:
            while await self._may_run.wait():
                child = await asyncio.create_subprocess_exec(
                    *self.command,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.STDOUT,
                    preexec_fn=die_with_parent(),
                    start_new_session=True,
                    limit=2**24,
                    **self._options,
                )
                self._ended.clear()
                try:
                    self._now = psutil.Process(child.pid)
                    async for line in child.stdout:
                        log.write(line)
                        if line.startswith(b"{"):
                            with suppress(ValueError):  # a kill can cut a line short
                                self.lines.append(json.loads(line) | {"pid": child.pid})
                        self._spoke.set()
                finally:
                    self._signal(self.family(), signal.SIGKILL)
                    await child.wait()
                    self._now = None
                    self._ended.set()
                await asyncio.sleep(0.5)

    def family(self):
        """Itself and its descendants. psutil will not signal a process id that has since been reused."""
        with suppress(psutil.Error):
            return [self._now, *self._now.children(recursive=True)] if self._now else []
        return []

    def encoders(self):
        found = []
        for child in self.family()[1:]:
            with suppress(psutil.Error):
                found += [child] if child.name() == "ffmpeg" and child.status() != psutil.STATUS_ZOMBIE else []
        return found

    def logged(self, event, **fields):
        return [line for line in self.lines if line.get("event") == event and fields.items() <= line.items()]

    async def next_line(self, seconds):
        """A process logs as it ends a step, and before Temporal hears of that: the worst moment for a fault."""
        self._spoke.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._spoke.wait(), seconds)

    def kill(self, whole=False):
        """Unless `whole`, its children are left to notice by themselves."""
        self._signal(self.family()[: None if whole else 1], signal.SIGKILL)

    @asynccontextmanager
    async def dead(self, whole=False):
        self._may_run.clear()
        if self._now:
            self.kill(whole)
            await self._ended.wait()
        try:
            yield
        finally:
            self._may_run.set()

    @asynccontextmanager
    async def frozen(self):
        self._signal([self._now] if self._now else [], signal.SIGSTOP)
        self._signal(family := self.family(), signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(family, signal.SIGCONT)

    @staticmethod
    def _signal(processes, number):
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
