"""Subtitles and pictures: checked when the request comes, and stored so that a job names only their hashes."""

import base64
import binascii
from hashlib import sha256

from rushes.media.subtitles import read_cues
from rushes.media.tracks import language_of
from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.model.job import Caption, Poster
from rushes.model.profile import Profile
from rushes.model.requests import Subtitles
from rushes.storage.store import Store

_PNG = b"\x89PNG\r\n\x1a\n"
_PICTURE_MARKS = (_PNG, b"\xff\xd8\xff")


class Attachments:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def _add(self, data: bytes) -> str:
        if len(data) > limits.ATTACHMENT_BYTES:
            raise RushesError(Code.OVER_LIMIT, f"An attachment is over {limits.ATTACHMENT_BYTES // 2**20} MiB.")
        self.files[digest := sha256(data).hexdigest()] = data
        return digest

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    async def keep(self, store: Store, folder: str) -> None:
        for digest, data in self.files.items():
            await store.put(f"{folder}/{digest}", data)

    def poster(self, picture: bytes) -> Poster:
        if not picture.startswith(_PICTURE_MARKS):
            raise RushesError(Code.INVALID_REQUEST, "The poster must be a PNG or JPEG picture.")
        return Poster(sha256=self._add(picture), size=len(picture), suffix="png" if picture[:8] == _PNG else "jpg")

    def caption(self, subtitles: Subtitles) -> Caption:
        if not read_cues(subtitles.text):
            raise RushesError(Code.BAD_SUBTITLES, "The subtitles hold no cue. Are they SRT or WebVTT?")
        language = language_of(subtitles.language)
        if language == "und" != subtitles.language:
            message = f"{subtitles.language!r} is not a language tag such as en or pt-BR."
            raise RushesError(Code.BAD_SUBTITLES, message)
        return Caption(sha256=self._add(subtitles.text.encode()), language=language, label=subtitles.label)

    def profile(self, profile: Profile) -> Profile:
        if not profile.watermark:
            return profile
        try:
            picture = base64.b64decode(profile.watermark.image.partition(",")[2])
        except binascii.Error:
            picture = b""
        if not picture.startswith(_PICTURE_MARKS):
            raise RushesError(Code.INVALID_REQUEST, "watermark.image: must be a PNG or JPEG picture.")
        return profile.replace(watermark=profile.watermark.replace(image=f"sha256:{self._add(picture)}"))
