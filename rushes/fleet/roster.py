"""Who serves a queue. A worker states its slots, device and build in its identity, which Temporal lists."""

import os
import re
import time
from typing import NamedTuple, Self

from temporalio.client import Client
from temporalio.service import RPCError

from rushes.model.names import Queue
from rushes.temporal import pollers

_FRESH_SECONDS = 10


class Member(NamedTuple):
    pid: int
    host: str
    slots: int
    device: str
    build: str

    @classmethod
    def here(cls, host: str, slots: int, device: str, build: str) -> Self:
        return cls(os.getpid(), host, slots, device, build)

    @classmethod
    def parse(cls, identity: str) -> Self | None:
        match = re.match(r"(\d+)@(.*) slots=(\d+) device=(\w+) build=(\w*)", identity)
        return match and cls(int(match[1]), match[2], int(match[3]), match[4], match[5])

    @property
    def name(self) -> str:
        return f"{self.pid}@{self.host}"

    def identity(self) -> str:
        return f"{self.name} slots={self.slots} device={self.device} build={self.build}"


class Roster:
    def __init__(self, client: Client, card: str | None = None) -> None:
        """`card` is the device of gpu workers that are scaled from zero, and so come only if work is sent to them."""
        self._client = client
        self._asleep: dict[str, list[Member]] = {Queue.GPU: [Member(0, "", 0, card, "")]} if card else {}
        self._seen: dict[str, tuple[float, list[Member]]] = {}

    async def members(self, queue: str) -> list[Member]:
        at, members = self._seen.get(queue, (-_FRESH_SECONDS, []))
        if time.monotonic() - at >= _FRESH_SECONDS:
            try:
                members = list(filter(None, map(Member.parse, await pollers(self._client, queue))))
            except RPCError:
                return members  # this only sizes chunks, so an old answer will do
            self._seen[queue] = time.monotonic(), members
        return members or self._asleep.get(queue, [])
