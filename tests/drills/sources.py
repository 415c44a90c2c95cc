"""The drills' inputs. Each clip numbers its frames from another start, so that a mix-up of two shows."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tests.support import clips

RATE = 30


@dataclass
class Clip:
    path: Path
    seconds: int = 0
    first: int | None = None  # the number of its first frame; None if it has no picture

    @cached_property
    def sha256(self):
        return hashlib.sha256(self.path.read_bytes()).hexdigest()


def video(folder, name, seconds, first=0, more=""):
    """It beeps on every full second."""
    skip = f",trim=start_frame={first},setpts=PTS-STARTPTS{more}"
    picture = clips.numbered(RATE, seconds + first // RATE, skip)
    return Clip(
        clips.maker(folder)(name, picture, clips.beeping(seconds), clips.X264, "-g 20 -c:a aac"), seconds, first
    )


class Sources:
    def __init__(self, folder):
        folder.mkdir()
        shapes = [("a.mp4", 3), ("b.mkv", 4), ("c.mov", 5), ("d.mp4", 4)]
        self.videos = [video(folder, name, seconds, 300 * n) for n, (name, seconds) in enumerate(shapes)]
        # Noise does not compress, so its FLAC is large enough for a multipart upload.
        noise = '-f lavfi -i "aevalsrc=random(0)-0.5|random(1)*random(1)-0.25:s=96000:d=18" -c:a pcm_s24le'
        self.music = Clip(clips.maker(folder)("noise.wav", noise), 18)
        self.junk = Clip(folder / "junk.mp4")
        self.junk.path.write_bytes(b"not a film\n" * 500)
