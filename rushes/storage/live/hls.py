"""Following an HLS stream. Every request goes through the guard, and ffmpeg sees only the files that came of them."""

import asyncio
import re
import time
from urllib.parse import urlsplit

import aiohttp
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from rushes.media import splice
from rushes.media.runner import Refused, Runner
from rushes.model.errors import Code, RushesError
from rushes.storage.guard import Guard
from rushes.storage.live.playlists import Master, Playlist, Resource, Segment, read_playlist
from rushes.storage.live.tape import Over, Tape
from rushes.storage.remote import http_get
from rushes.storage.store import BLOCK
from rushes.tasks import together

_PLAYLIST_BYTES, _SEGMENT_BYTES = 32 * 2**20, 512 * 2**20
_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=5, sock_read=15)
_STALE = 3  # target durations without a new frame, after which the stream counts as away
_GUARDS = ["-protocol_whitelist", "file", "-format_whitelist", "mov,mpegts,aac,mp3,ac3,eac3"]
# Sound without a container states its time in an ID3 tag.
_STAMP = re.compile(rb"\AID3.{0,4096}?com\.apple\.streaming\.transportStreamTimestamp\0(.{8})", re.DOTALL)


async def follow_hls(url: str, guard: Guard, runner: Runner, tape: Tape) -> None:
    async with guard.session(timeout=_TIMEOUT, requote_redirect_url=False) as session:
        await _Follower(session, runner, tape).run(url)


class _Follower:
    def __init__(self, session: aiohttp.ClientSession, runner: Runner, tape: Tape) -> None:
        self._session, self._runner, self._tape = session, runner, tape
        self._known: dict[Resource, bytes] = {}  # what the last segment used, of which the next needs much again
        self._used: dict[Resource, bytes] = {}

    async def run(self, url: str) -> None:
        found = await self._read(url)
        master = found if isinstance(found, Master) else Master(url, None)
        number, fresh_at, trouble = self._tape.mark.segment, time.monotonic(), None
        while True:
            read_at = time.monotonic()
            playlist = found if isinstance(found, Playlist) else await self._media_playlist(master.variant)
            new, found = playlist.since(number), master
            sound = await self._media_playlist(master.sound) if master.sound and new else None
            for segment in new:
                before = self._tape.mark
                try:
                    await self._record(segment, sound.around(segment, playlist) if sound else [])
                    if self._tape.mark is not before:  # a packager whose encoder is off can list gaps for ever
                        fresh_at, trouble = time.monotonic(), None
                except RushesError as error:
                    missing = error.code == Code.SOURCE_NOT_FOUND and (playlist.ended or segment is not new[-1])
                    if not missing and error.code != Code.NOT_MEDIA:
                        raise
                    trouble = RushesError(Code.SOURCE_REFUSED, error.message)
                number = segment.number + 1
            if playlist.ended and (self._tape.mark.seconds or not trouble):
                raise Over("ended")
            if playlist.ended or time.monotonic() - fresh_at > _STALE * playlist.target_seconds:
                raise trouble or RushesError(Code.SOURCE_UNREACHABLE, "The playlist brings no new frames.")
            await asyncio.sleep(read_at + playlist.target_seconds / 2 - time.monotonic())

    async def _record(self, segment: Segment, sounds: list[Segment]) -> None:
        if not segment.media:
            return
        broken = segment.discontinuous or segment.number != self._tape.mark.segment
        self._known, self._used = {} if broken else self._used, {}  # a stream that starts over uses its names again
        inputs = []
        for name, data in zip(("main", "sound"), await together(self._joined([segment]), self._joined(sounds))):  # noqa: B905
            if data or name == "main":
                await asyncio.to_thread((self._runner.folder / name).write_bytes, data)
                stamp = int.from_bytes(found[1]) if (found := _STAMP.match(data)) else 0
                known = ["-f", "mpegts"] if data[:1] == b"G" else []  # a short one would be taken for bare sound
                inputs.append([*_GUARDS, *known, "-itsoffset", f"{stamp / splice.CLOCK:.6f}", "-i", name])
        apart = len(inputs) > 1
        streams = ["-map", "0:v:0?", "-map", "1:a?" if apart else "0:a?"]
        splicer = self._tape.splicer(after_break=broken)
        try:
            await self._runner.run(
                ["-copyts", *(word for each in inputs for word in each), *streams, *splice.OUTPUT, "ts"]
            )
            frames = await asyncio.to_thread(
                lambda: splicer.add((self._runner.folder / "ts").read_bytes()) + splicer.finish(cut_sound=apart)
            )
        except RushesError as error:
            if not isinstance(error, Refused) and error.code != Code.SOURCE_UNREACHABLE:
                raise
            raise RushesError(Code.NOT_MEDIA, "The stream's segments cannot be read.") from None
        await self._tape.add(frames, splicer, segment.number + 1)

    async def _joined(self, segments: list[Segment]) -> bytes:
        """As one file."""
        if not segments:
            return b""
        head = await self._plain(init) if (init := segments[0].init) else b""
        bodies = []
        for each in {each.media: each for each in segments}.values():
            try:
                bodies.append(await self._plain(each.media) if each.media and each.init == init else b"")
            except RushesError as error:
                if error.code != Code.SOURCE_NOT_FOUND or len(segments) == 1:  # the oldest may have been removed
                    raise
        return b"".join([head, *bodies])

    async def _plain(self, resource: Resource) -> bytes:
        data = await self._cached(resource._replace(key=None))
        # Packagers often leave an init segment in the clear, whatever key is in force.
        if not resource.key or data[4:8] == b"ftyp":
            return data
        key = await self._cached(Resource(resource.key.url))
        try:
            decryptor = Cipher(algorithms.AES128(key), modes.CBC(resource.key.iv)).decryptor()
            unpadder = padding.PKCS7(128).unpadder()
            return unpadder.update(decryptor.update(data) + decryptor.finalize()) + unpadder.finalize()
        except ValueError:
            raise RushesError(Code.NOT_MEDIA, "The stream's key does not decrypt its segments.") from None

    async def _cached(self, resource: Resource) -> bytes:
        room = _SEGMENT_BYTES - sum(map(len, self._used.values()))
        self._used[resource] = self._known.get(resource) or (await self._get(resource, room))[0]
        return self._used[resource]

    async def _media_playlist(self, url: str) -> Playlist:
        if isinstance(found := await self._read(url), Master):
            raise RushesError(Code.SOURCE_REFUSED, "The HLS playlist names another list of variants.")
        return found

    async def _read(self, url: str) -> Master | Playlist:
        return await asyncio.to_thread(read_playlist, *await self._get(Resource(url), _PLAYLIST_BYTES))

    async def _get(self, resource: Resource, most: int) -> tuple[bytes, str]:
        """Also returns the URL that relative ones start from."""
        if urlsplit(resource.url).scheme not in ("http", "https"):
            raise RushesError(Code.SOURCE_NOT_ALLOWED, "The playlist names a URL that is not http or https.")
        headers, data = {"User-Agent": "Rushes"}, bytearray()
        if resource.span:
            offset, length = resource.span
            headers |= {"Range": f"bytes={offset}-{offset + length - 1}", "Accept-Encoding": "identity"}
        async with http_get(self._session, resource.url, headers) as reply:
            if resource.span and reply.status != 206:
                raise RushesError(Code.SOURCE_REFUSED, "The playlist names byte ranges, which its server ignores.")
            async for block in reply.content.iter_chunked(BLOCK):
                data += block
                if len(data) > most:
                    raise RushesError(Code.SOURCE_REFUSED, "A playlist or a segment is too large.")
            return bytes(data), str(reply.url) if reply.history else resource.url
