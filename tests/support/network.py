"""Hosts in network namespaces. Each has one cable, to a hub of their own, and nothing leads out of there but relays."""

import asyncio
import ctypes
import os
import secrets
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

HUB = "10.99.0.1"
_CLONE_NEWNET = 0x40000000


def ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


class Network:
    def __init__(self, held):
        self._held, self._prefix, self._hosts = held, f"rushes-{secrets.token_hex(4)}-", 0
        self._hub = self._namespace("hub")
        ip(f"-n {self._hub} address add {HUB}/32 dev lo")

    def _namespace(self, name):
        ip(f"netns add {(namespace := self._prefix + name)}")
        self._held.callback(ip, f"netns delete {namespace}")
        ip(f"-n {namespace} link set lo up")
        return namespace

    def add(self, name):
        """Gives the words that run a command on the new host."""
        self._hosts += 1
        host, subnet = self._namespace(name), f"10.99.{self._hosts}"
        ip(f"-n {self._hub} link add {name} type veth peer name eth0 netns {host}")
        for namespace, device, number in ((self._hub, name, 1), (host, "eth0", 2)):
            ip(f"-n {namespace} address add {subnet}.{number}/24 dev {device}")
            ip(f"-n {namespace} link set {device} up")
        ip(f"-n {host} route add {HUB} via {subnet}.1")
        return ["ip", "netns", "exec", host]

    def plug(self, name, connected):
        """Without its cable, packets vanish and no connection is closed."""
        ip(f"-n {self._hub} link set {name} {'up' if connected else 'down'}")

    async def relay(self, port):
        """Gives the address at which the hosts reach a server on our loopback."""

        async def forward(reader, writer):
            theirs = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(_pour(reader, theirs[1]), _pour(theirs[0], writer))

        with ThreadPoolExecutor(1) as thread:  # a thread moves alone, and a socket stays where it was made
            listener = thread.submit(self._listen).result()
        self._held.callback((await asyncio.start_server(forward, sock=listener)).close)
        return f"{HUB}:{listener.getsockname()[1]}"

    def _listen(self):
        with Path("/run/netns", self._hub).open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise OSError(os.strerror(ctypes.get_errno()))
        return socket.create_server((HUB, 0))


async def _pour(reader, writer):
    with suppress(OSError):
        while block := await reader.read(2**16):
            writer.write(block)
            await writer.drain()
    writer.close()


@asynccontextmanager
async def network():
    async with AsyncExitStack() as held:
        yield Network(held)
