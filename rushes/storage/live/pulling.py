"""One connection to an RTMP or SRT server.

The programs that speak these protocols get no name to look up, and their logs, which quote the URL, go nowhere.
"""

import asyncio
import os
import shutil
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from rushes.lifeline import Lifeline
from rushes.media import splice
from rushes.model.errors import Code, RushesError
from rushes.storage.guard import Guard
from rushes.storage.live.address import Address, authority, srt_options
from rushes.storage.live.tape import Tape
from rushes.storage.remote import unreachable
from rushes.storage.store import BLOCK

SRT_PROGRAM = "srt-live-transmit"  # conda-forge's ffmpeg is built without SRT
_SILENCE = 20  # seconds without a frame, after which a connection is given up; above any usual keyframe interval
_CONNECT_SECONDS = 5


async def pull_rtmp(address: Address, guard: Guard, ffmpeg: Path, tape: Tape) -> None:
    async with _relay(address, guard) as local:
        login, query = address.login and f"{address.login}@", address.query and f"?{address.query}"
        url = f"rtmp://{login}{local}{address.path or '/'}{query}"
        # Servers choose the virtual host by this.
        public = f"{address.scheme}://{authority(address.host, address.port)}/{_application(address.path)}"
        await _remux(ffmpeg, ["-protocol_whitelist", "rtmp,tcp", "-rtmp_tcurl", public, "-f", "flv", "-i", url], tape)


def _application(path: str) -> str:
    """As ffmpeg finds it: the first folder, and the second unless a stream's type such as "mp4:" begins there."""
    first, *rest = path.removeprefix("/").split("/")
    return "/".join([first, *takewhile(lambda name: ":" not in name, rest[:-1][:1])])


async def pull_srt(address: Address, guard: Guard, ffmpeg: Path, tape: Tape) -> None:
    if not (program := shutil.which(SRT_PROGRAM)):
        message = f"SRT needs {SRT_PROGRAM} on the io workers' PATH. It is in the package srt-tools."
        raise RushesError(Code.SOURCE_NOT_ALLOWED, message)
    # UDP tells of no unreachable address, and IPv4 is the one that servers are sure to listen on.
    host = min(await _addresses(address, guard), key=lambda each: ":" in each)
    options = "&".join(f"{name}={value}" for name, value in srt_options(address).items())
    url = f"srt://{authority(host, address.port)}?{options}"
    reading, writing = os.pipe()
    with (
        open(reading, "rb") as output,  # noqa: PTH123, RUF100
        open(writing, "wb") as sink,  # noqa: PTH123, RUF100
    ):
        async with _running(program, "-q", "-autoreconnect:no", url, "file://con", stdout=sink):
            sink.close()  # or ffmpeg would not see the end
            # Looking for further programmes, it would hold everything back for as long as it may probe.
            source = ["-protocol_whitelist", "pipe", "-f", "mpegts", "-scan_all_pmts", "0", "-i", f"pipe:{reading}"]
            await _remux(ffmpeg, source, tape, pass_fds=[output.fileno()])


async def _remux(ffmpeg: Path, source: list[str], tape: Tape, **options: Any) -> None:
    """Until the connection ends. Its last frames are left out, as they may be cut short."""
    splicer, now = tape.splicer(after_break=True), asyncio.get_running_loop().time
    # A server may hold the picture back until its next keyframe. What is read meanwhile is not lost.
    probing = ["-analyzeduration", "12M", "-probesize", "64M", "-fpsprobesize", "0"]
    words = ["-nostdin", *probing, *source, "-map", "0:v:0?", "-map", "0:a?", *splice.OUTPUT, "pipe:1"]
    async with _running(ffmpeg, *words, stdout=asyncio.subprocess.PIPE, **options) as process:
        assert process.stdout
        with suppress(TimeoutError):
            async with asyncio.timeout(_SILENCE) as silence:
                while block := await process.stdout.read(BLOCK):
                    if frames := splicer.add(block):
                        silence.reschedule(None)  # a slow store is not the stream's fault
                        await tape.add(frames, splicer)
                        silence.reschedule(now() + _SILENCE)
    raise RushesError(Code.SOURCE_UNREACHABLE, "The server sent no stream. Is it on air, and is its key right?")


@asynccontextmanager
async def _running(program: Path | str, *words: str, **options: Any) -> AsyncIterator[asyncio.subprocess.Process]:
    with closing(Lifeline()) as lifeline:
        process = await asyncio.create_subprocess_exec(
            program,
            *words,
            env={},
            stdin=lifeline.stdin,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
            **options,
        )
        lifeline.tie(process.pid)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


@asynccontextmanager
async def _relay(address: Address, guard: Guard) -> AsyncIterator[str]:
    """A loopback address that leads to the server. TLS ends here, where the server's name is known."""
    copying: set[asyncio.Task[None]] = set()
    checked = [await _connect(address, guard)]  # now, so that its error is the caller's

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # ffmpeg connects anew when a server asks it to log in.
        with closing(writer), suppress(RushesError, asyncio.CancelledError):
            copying.add(asyncio.current_task())  # type: ignore[arg-type]
            incoming, outgoing = checked.pop() if checked else await _connect(address, guard)
            await asyncio.gather(_copy(reader, outgoing), _copy(incoming, writer))

    server = await asyncio.start_server(carry, "127.0.0.1", 0)
    try:
        yield authority(*server.sockets[0].getsockname())
    finally:
        server.close()
        for _, unused in checked:
            unused.close()
        for task in copying:
            task.cancel()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while block := await reader.read(BLOCK):
            writer.write(block)
            await writer.drain()


async def _connect(address: Address, guard: Guard) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    tls: dict[str, Any] = {}
    if address.scheme == "rtmps":
        tls = {"ssl": await asyncio.to_thread(ssl.create_default_context), "server_hostname": address.host}
    for host in await _addresses(address, guard):
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(host, address.port, **tls)
        except OSError as error:
            failure = unreachable(error)
    raise failure


async def _addresses(address: Address, guard: Guard) -> list[str]:
    try:
        return await guard.resolve(address.host)
    except OSError as error:
        raise unreachable(error) from None
