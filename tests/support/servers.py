"""Servers for tests, all on loopback."""

import asyncio
import atexit
import functools
import os
import pwd
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from unittest import mock

import botocore.session
from aiohttp import web
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.children import die_with_parent
from tests.support.tools import POSTGRES, SEAWEEDFS, tool
from workers.devserver import free_port


def quiet_ports(count):
    """SeaweedFS also takes each of its ports plus 10,000. These lie below the range that the kernel hands out."""
    start = 10_000 + os.getpid() % 500 * 20
    ports = (p for p in range(start, 22_000) if free_port(p) == p and free_port(p + 10_000) == p + 10_000)
    return [next(ports) for _ in range(count)]


@contextmanager
def running(words, ended_by=signal.SIGKILL, **options):
    with subprocess.Popen(words, preexec_fn=die_with_parent(), **options) as process:
        try:
            yield process
        finally:
            process.send_signal(ended_by)


def listening(process, port):
    assert process.poll() is None
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Seaweed:
    def __init__(self, port):
        self.endpoint = f"http://127.0.0.1:{port}"
        config = Config(
            read_timeout=30, retries={"total_max_attempts": 1}, request_checksum_calculation="when_required"
        )
        self.client = botocore.session.Session().create_client("s3", endpoint_url=self.endpoint, config=config)

    def bucket(self):
        """A new bucket that takes writes."""
        name = f"b{os.urandom(6).hex()}"
        for _ in range(300):
            with suppress(BotoCoreError, ClientError):
                with suppress(ClientError):
                    self.client.create_bucket(Bucket=name)
                self.client.put_object(Bucket=name, Key="ready", Body=b"x" * 2000)
                self.client.delete_object(Bucket=name, Key="ready")
                return name
            time.sleep(0.2)
        raise TimeoutError("SeaweedFS did not start")


def seaweed_command(s3, master, volume, filer):
    """It keeps its data in the folder where it is run."""
    words = (
        f"server -s3 -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false -s3.port={s3} "
        f"-master.port={master} -volume.port={volume} -filer.port={filer} -s3.port.iceberg=0 -volume.max=1000 "
        "-master.volumeSizeLimitMB=256 -filer.localSocket=f.sock -s3.localSocket=s.sock"
    )
    return [tool(SEAWEEDFS), *words.split()]


@contextmanager
def seaweed(folder):
    ports = quiet_ports(4)
    with (folder / "log").open("w") as log, running(seaweed_command(*ports), cwd=folder, stdout=log, stderr=log):
        yield Seaweed(ports[0])


@contextmanager
def postgres_cluster(port):
    """Gives the server's command, and the options to run it with.

    It refuses to run as root, so then it is installed where another user can reach it.
    """
    user = {}
    with tempfile.TemporaryDirectory() as folder:
        with mock.patch.dict(os.environ):
            if os.geteuid() == 0:
                nobody = pwd.getpwnam("nobody")
                user = {"user": nobody.pw_uid, "group": nobody.pw_gid}
                os.chown(folder, nobody.pw_uid, nobody.pw_gid)
                os.environ["XDG_CACHE_HOME"] = str(Path(tempfile.gettempdir(), "rushes-test-tools"))
            initdb = tool(POSTGRES)
        options = {"cwd": folder, "env": {"LANG": "C.UTF-8"}, **user}
        words = [initdb, "-D", "data", "-U", "rushes", "-A", "trust", "-N"]
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL, **options)
        yield [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"], options


@contextmanager
def postgres():
    """Gives its URL."""
    port = free_port()
    with postgres_cluster(port) as (words, options), running(words, signal.SIGINT, **options) as process:
        ready = [words[0].with_name("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "rushes"]
        while subprocess.run(ready, **options).returncode:
            assert process.poll() is None
            time.sleep(0.05)
        yield f"postgresql://rushes@127.0.0.1:{port}"


@asynccontextmanager
async def web_server(handler, host="127.0.0.1"):
    """Gives the server's URL."""
    runner = web.ServerRunner(web.Server(handler), shutdown_timeout=0.1)
    await runner.setup()
    with socket.create_server((host, 0)) as listener:
        await web.SockSite(runner, listener).start()
        try:
            yield f"http://{host}:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()


class Origin:
    """Serves `body`, and can misbehave as real servers do."""

    def __init__(self, body):
        self.body = body
        self.status = 200
        self.etag = '"one"'
        self.ranges = True
        self.break_after = []  # for each coming request, the bytes after which to hang up
        self.on_break = lambda: None
        self.offsets = []  # that each request asked for

    async def __call__(self, request):
        asked = request.http_range.start or 0
        self.offsets.append(asked)
        if self.status != 200:
            return web.Response(status=self.status)
        start = asked if self.ranges else 0
        reply = web.StreamResponse(status=206 if start else 200, headers={"ETag": self.etag} if self.etag else {})
        reply.content_length = len(self.body) - start
        if start:
            reply.headers["Content-Range"] = f"bytes {start}-{len(self.body) - 1}/{len(self.body)}"
        await reply.prepare(request)
        if self.break_after:
            await reply.write(self.body[start : start + self.break_after.pop(0)])
            await asyncio.sleep(0.05)
            self.on_break()
            request.transport.close()
        else:
            await reply.write(self.body[start:])
        return reply


@functools.cache
def _refusing():
    (held := socket.socket()).bind(("127.0.0.1", 0))
    atexit.register(held.close)
    return held


def refusing_port():
    """Nothing listens there, and it stays bound, so that nothing else can."""
    return _refusing().getsockname()[1]
