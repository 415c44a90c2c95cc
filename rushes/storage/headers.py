"""The headers with which published files are served."""

from pathlib import PurePosixPath

from rushes.storage.store import Headers

_TYPES = {
    ".m3u8": "application/vnd.apple.mpegurl",
    ".mpd": "application/dash+xml",
    ".m4s": "video/iso.segment",
    ".mp4": "video/mp4",
    ".ts": "video/mp2t",
    ".vtt": "text/vtt; charset=utf-8",
    ".mp3": "audio/mpeg",
    ".flac": "audio/flac",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
}
IMMUTABLE = "public, max-age=31536000, immutable"
SHORT_LIVED = "public, max-age=10"


def content_type(name: str) -> str:
    return _TYPES.get(PurePosixPath(name).suffix, "application/octet-stream")


def public_headers(key: str) -> Headers:
    """`ASSET/NAME` is a stable URL, which a new revision replaces. `ASSET/REVISION/…` never changes."""
    return Headers(content_type(key), SHORT_LIVED if key.count("/") == 1 else IMMUTABLE)
