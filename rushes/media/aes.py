"""AES-128 for HLS (RFC 8216, sections 4.3.2.4 and 5.2)."""

import posixpath
import re
from collections.abc import AsyncIterable, AsyncIterator

lazy from cryptography.hazmat.primitives import ciphers, padding

KEY_NAME = "hls.key"
KEY_BYTES = 16
_URI_LINE = re.compile(r"(?m)^[^#\n].*")
_MAP = re.compile(r'(?m)^#EXT-X-MAP:URI="(.*)"')


def segments(name: str, playlist: str) -> list[str]:
    """In the order of their media sequence numbers, which count from 0."""
    return [posixpath.join(posixpath.dirname(name), uri) for uri in _URI_LINE.findall(playlist)]


def inits(name: str, playlist: str) -> list[str]:
    return [posixpath.join(posixpath.dirname(name), uri) for uri in _MAP.findall(playlist)]


def with_key(name: str, playlist: str) -> str:
    """The tag follows the init segment, which stays clear. The key lies above the revision's folder."""
    uri = "../" * (name.count("/") + 1) + KEY_NAME
    return playlist.replace("#EXTINF:", f'#EXT-X-KEY:METHOD=AES-128,URI="{uri}"\n#EXTINF:', 1)


def segments_at(folder_url: str, playlist: str) -> str:
    """Send the player elsewhere for an encrypted playlist's segments, but not for its key."""
    if "\n#EXT-X-KEY:" not in playlist:
        return playlist
    playlist = _MAP.sub(lambda found: f'#EXT-X-MAP:URI="{folder_url}/{found[1]}"', playlist)
    return _URI_LINE.sub(lambda found: f"{folder_url}/{found[0]}", playlist)


def encrypted_size(size: int) -> int:
    return (size // KEY_BYTES + 1) * KEY_BYTES


async def encrypted(blocks: AsyncIterable[bytes], key: bytes, number: int) -> AsyncIterator[bytes]:
    """With no IV in the playlist, a segment's is its media sequence number."""
    cipher = ciphers.Cipher(ciphers.algorithms.AES(key), ciphers.modes.CBC(number.to_bytes(KEY_BYTES))).encryptor()
    padder = padding.PKCS7(KEY_BYTES * 8).padder()
    async for block in blocks:
        yield cipher.update(padder.update(block))
    yield cipher.update(padder.finalize()) + cipher.finalize()
