"""Who serves a queue. A worker states its slots and its device in its identity, which Temporal lists with the queue."""

import os
import re
import socket
import time
from typing import NamedTuple

from temporalio.client import Client
from temporalio.service import RPCError

from rushes.temporal import pollers

_FRESH_SECONDS = 10


class Member(NamedTuple):
    slots: int
    device: str

    def identity(self) -> str:
        return f"{os.getpid()}@{socket.gethostname()} slots={self.slots} device={self.device}"


class Roster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._seen: dict[str, tuple[float, list[Member]]] = {}

    async def members(self, queue: str) -> list[Member]:
        at, members = self._seen.get(queue, (-_FRESH_SECONDS, []))
        if time.monotonic() - at >= _FRESH_SECONDS:
            try:
                found = (re.search(r" slots=(\d+) device=(\w+)$", name) for name in await pollers(self._client, queue))
            except RPCError:
                return members  # this only sizes chunks, so an old answer will do
            members = [Member(int(match[1]), match[2]) for match in found if match]
            self._seen[queue] = time.monotonic(), members
        return members
