"""Temporal's development server, on loopback, as a child that ends with us."""

import asyncio
import os
import platform
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

lazy from temporalio.api.operatorservice.v1 import ListSearchAttributesRequest
lazy from temporalio.client import Client
lazy from temporalio.service import RPCError

from rushes.lifeline import Lifeline
from rushes.model.errors import Code, RushesError
from rushes.model.names import STAGE_ATTRIBUTE, TENANT_ATTRIBUTE, TITLE_ATTRIBUTE
from workers import toolchain
lazy from rushes.temporal import connect_local

_DYNAMIC_CONFIG = {
    "matching.enableFairness": "true",
    # Priorities and fair shares are exact only within one partition.
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
    # The default of 20 adds some 40 ms to every step.
    "history.transferProcessorMaxPollRPS": "1000",
    # How long a queue's statistics are cached. By default the autoscaler would see new work up to 5 s late.
    "matching.TaskQueueInfoByBuildIdTTL": '"200ms"',
}
_PRAGMAS = ("journal_mode=wal", "synchronous=full")  # one flush for each commit, and no less safe
_LOADER = Path("/lib64/ld-linux-x86-64.so.2")
_ATTRIBUTES = (f"{STAGE_ATTRIBUTE}=Keyword", f"{TENANT_ATTRIBUTE}=Keyword", f"{TITLE_ATTRIBUTE}=Text")


def local_environment() -> dict[str, str]:
    """Without the user's own TEMPORAL_* settings, which are for another server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def _claimed(preferred: int) -> Iterator[int]:
    """A free port. Temporal takes a moment to bind it, so its UDP twin is held to keep other stacks off it."""
    with socket.socket(type=socket.SOCK_DGRAM) as claim:
        while not claim.getsockname()[1]:
            with suppress(OSError):
                claim.bind(("127.0.0.1", free_port(preferred)))
            preferred = 0
        yield claim.getsockname()[1]


@dataclass
class DevServer:
    launch: Callable[[], subprocess.Popen[bytes]]
    address: str
    ui: str
    log: Path

    def __post_init__(self) -> None:
        self.process = self.launch()

    async def connect(self) -> Client:
        relaunches = 2
        for _ in range(3000):
            if self.process.poll() is not None:
                if not relaunches:
                    break
                # It picks free ports for its inner services, and dies if one is taken before it binds them.
                self.process, relaunches = self.launch(), relaunches - 1
            with suppress(RushesError, RPCError):
                client = await connect_local(self.address)
                # It registers the attributes last of all.
                request = ListSearchAttributesRequest(namespace=client.namespace)
                known = await client.operator_service.list_search_attributes(request)
                if len(known.custom_attributes) >= len(_ATTRIBUTES):
                    return client
            await asyncio.sleep(0.02)
        raise RushesError(Code.UNAVAILABLE, f"Temporal did not start: {self.log.read_text()[-500:].strip()}")


@contextmanager
def dev_server(temporal: Path, home: Path, lasting: bool, port: int = 0) -> Iterator[DevServer]:
    """A lasting server keeps its runs in the home folder, and has a UI."""
    with _claimed(port) as port, _claimed(8233 if lasting else 0) as ui_port:
        yield from _running(temporal, home, lasting, port, ui_port)


def command_line(temporal: Path, home: Path, lasting: bool, port: int, ui_port: int) -> list[str]:
    arguments = [str(temporal), "server", "start-dev", "--ip", "127.0.0.1", "--port", str(port)]
    on_file = ["--db-filename", str(home / "temporal.db"), *(f"--sqlite-pragma={pragma}" for pragma in _PRAGMAS)]
    arguments += [*on_file, "--ui-port", str(ui_port)] if lasting else ["--headless"]
    arguments += [f"--dynamic-config-value={name}={value}" for name, value in _DYNAMIC_CONFIG.items()]
    return arguments + [f"--search-attribute={attribute}" for attribute in _ATTRIBUTES]


def _running(temporal: Path, home: Path, lasting: bool, port: int, ui_port: int) -> Iterator[DevServer]:
    lifeline = Lifeline()
    log = home / "temporal.log"

    # Temporal begins by hashing its own program, and conda-forge's has 600 MB. Run by the loader, it hashes the loader.
    by_loader = not lasting and temporal.is_relative_to(toolchain.cache()) and _LOADER.exists()
    loader = [str(_LOADER)] if by_loader and platform.machine() == "x86_64" else []  # ARM can have it too, to emulate

    def launch() -> subprocess.Popen[bytes]:
        with log.open("w") as file:
            process = subprocess.Popen(
                [*loader, *command_line(temporal, home, lasting, port, ui_port)],
                env={**local_environment(), "TEMPORAL_VERSION_CHECK_DISABLED": "1"},
                stdin=lifeline.stdin,
                stdout=file,
                stderr=file,
                start_new_session=True,  # on Ctrl-C it must outlast the workers
            )
        lifeline.tie(process.pid)
        return process

    server = DevServer(launch, f"127.0.0.1:{port}", f"http://127.0.0.1:{ui_port}", log)
    try:
        yield server
    finally:
        server.process.send_signal(signal.SIGTERM if lasting else signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            server.process.wait(3)
        server.process.kill()
        server.process.wait()
        lifeline.close()
