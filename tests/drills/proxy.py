"""What stands between Rushes and S3. It notes every write, and can be slow, refuse, or cut replies short."""

import asyncio
import re
import time
from contextlib import asynccontextmanager, suppress

_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (/\S*) HTTP/1\.1\r\n")
_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"
_REFUSAL = b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(_SLOW_DOWN) + _SLOW_DOWN


class Proxy:
    def __init__(self, upstream, chance):
        self._upstream, self._chance = upstream, chance
        self.mode = None
        self.hits = 0  # requests and replies that the mode has met
        self.writes = []  # the time and the path of each PUT
        self.part_sent = asyncio.Event()  # of a multipart upload
        self._links = set()

    @asynccontextmanager
    async def listening(self):
        """Gives its URL."""
        server = await asyncio.start_server(self._link, "127.0.0.1", 0, limit=2**20)
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
            for writer in self._links:
                writer.transport.abort()

    def _strikes(self, mode, share):
        struck = self.mode == mode and self._chance.random() < share
        self.hits += struck
        return struck

    async def _link(self, requests, to_client):
        self._links.add(to_client)
        with suppress(OSError):
            replies, to_store = await asyncio.open_connection("127.0.0.1", self._upstream, limit=2**20)
            ways = [self._requests(requests, to_store, to_client), self._replies(replies, to_client)]
            ways = list(map(asyncio.ensure_future, ways))
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
            for way in ways:
                way.cancel()
            await asyncio.gather(*ways, return_exceptions=True)
            to_store.close()
        to_client.close()
        self._links.discard(to_client)

    async def _requests(self, requests, to_store, to_client):
        # No client sends a request before it has the last reply, so each begins a block.
        while block := await requests.read(2**20):
            if request := _REQUEST.match(block):
                if self._strikes("refuse", 0.8):
                    to_client.write(_REFUSAL)
                    return
                if self._strikes("slow", 1):
                    await asyncio.sleep(self._chance.uniform(0.2, 2))
                if request[1] == b"PUT":
                    self.writes.append((time.time(), request[2].decode()))
                    if b"partNumber=1" in request[2] and b"Signature" not in request[2]:
                        self.part_sent.set()
            to_store.write(block)
            await to_store.drain()

    async def _replies(self, replies, to_client):
        while block := await replies.read(2**20):
            if self._strikes("cut", 0.3):  # the store has done what was asked, and the client cannot know
                to_client.write(block[: self._chance.randrange(len(block))])
                return
            to_client.write(block)
            await to_client.drain()
