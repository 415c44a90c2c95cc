"""Music: every bitrate and the preview from one decode."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import ffmpeg

from rushes.media import filters
from rushes.media.filters import Node
from rushes.media.inputs import CLEAN, decimal, guards
from rushes.media.mixing import at_loudness, with_mixer
from rushes.media.reader import Readable
from rushes.media.runner import Refused, Runner
from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan, SoundPlan
from rushes.model.revision import Product

COVER = "cover.jpg"
_COVER_SIDE = 1400
_LOST = Fraction(1, 4)  # seconds; a bad frame or two is no reason to refuse a track
_PREVIEW_KBPS = 128
_MP3_PADDING = Fraction(1, 10)  # players that ignore the gapless header count the encoder's lead-in and tail


async def encode_music(runner: Runner, plan: Plan, index: int, source: Readable) -> Product:
    sound, spec = plan.sounds[index], plan.profile.music
    prefix = f"track{index + 1}/" if index else ""
    (runner.out / prefix).mkdir(exist_ok=True)
    # FLAC keeps the source's rate. MP3 has 48 kHz at most, and below 32 kHz not every bitrate.
    mp3_rate = 44_100 if sound.sample_rate % 11_025 == 0 else 48_000
    rate = sound.sample_rate if spec.flac else mp3_rate
    async with runner.serve(source) as url:
        streams = ffmpeg.input(url, **guards(plan.container, sound.feed.late))
        has_cover = bool(plan.cover) and await _make_cover(runner, plan, url, prefix + COVER)
        cover = [ffmpeg.input(f"out/{prefix}{COVER}", format="jpeg_pipe").video] if has_cover else []
        samples = within_trim(streams[sound.feed.selector], plan, rate)
        loudness = plan.profile.audio.loudness
        samples = await at_loudness(runner, samples, loudness, lambda out: with_mixer(out, sound, rate))
        full = {f"{kbps}k.mp3": _mp3(kbps, mp3_rate) for kbps in spec.bitrates}
        if spec.flac:
            full["lossless.flac"] = {"c:a": "flac", "sample_fmt": "s32" if sound.bits > 16 else "s16"}
        copies, labels = samples.filter_multi_output("asplit"), _labels(plan, has_cover)
        outputs = [
            ffmpeg.output(copies[number], *cover, f"out/{prefix}{name}", **options, **labels)
            for number, (name, options) in enumerate(full.items())
        ]
        preview = _preview(copies[len(full)], plan, sound)
        options = _mp3(min(_PREVIEW_KBPS, max(spec.bitrates)), mp3_rate)
        outputs.append(ffmpeg.output(preview, *cover, f"out/{prefix}preview.mp3", **options, **labels))
        arguments = with_mixer(ffmpeg.merge_outputs(*outputs), sound, rate)
        await runner.run(arguments, seconds=float(plan.timeline.duration))
    made, planned = _seconds(runner.out / prefix / next(iter(full)), mp3_rate), _length(plan, sound)
    if runner.met_damage and made < planned - _LOST:
        raise RushesError(Code.UNDECODABLE, f"Only {made:.1f} s of the sound's {float(planned):.1f} s can be decoded.")
    names = [*full, "preview.mp3", *([COVER] if has_cover else [])]
    return Product(
        entries={(prefix + name).rpartition(".")[0].replace("/", "_"): prefix + name for name in names},
        private=tuple(prefix + name for name in full) if spec.public == "preview" else (),
        notes=("The cover was left out: it cannot be decoded.",) if plan.cover and not has_cover else (),
    )


def _length(plan: Plan, sound: SoundPlan) -> Fraction:
    return max(Fraction(0), min(plan.timeline.duration, sound.seconds - plan.timeline.origin))


def _seconds(mp3: Path, rate: int) -> float:
    """By the count of frames in the Info header, which follows the ID3 tag."""
    with mp3.open("rb") as file:
        file.seek(10 + sum(byte << 7 * (3 - place) for place, byte in enumerate(file.read(10)[6:])))
        return int.from_bytes(file.read(64).partition(b"Info")[2][4:8]) * 1152 / rate


def _mp3(kbps: int, rate: int) -> dict[str, Any]:
    # Written to a file, it gets the Info header from which players take its length and play it without gaps.
    return {"c:a": "libmp3lame", "b:a": f"{kbps}k", "ar": rate, "id3v2_version": 3}


def _labels(plan: Plan, has_cover: bool) -> dict[str, Any]:
    changed = plan.profile.audio.loudness is not None
    tags = [f"{k}={v}" for k, v in plan.tags.items() if not (changed and k.lower().startswith("replaygain"))]
    # ffmpeg-python cannot repeat an option, and ffmpeg ignores what follows the g.
    options = {
        "map_metadata": -1,
        "map_chapters": -1,
        **{f"metadata:g:{n}": tag for n, tag in enumerate(tags)},
    }
    if has_cover:
        options |= {"c:v": "copy", "disposition:v": "attached_pic", "metadata:s:v": "comment=Cover (front)"}
    return options


def within_trim(samples: Node, plan: Plan, rate: int) -> Node:
    trim = plan.profile.trim
    end = {"end_sample": round(trim.end * rate)} if trim.end else {}
    return samples.filter("atrim", start_sample=round(trim.start * rate), **end).filter("asetpts", "N/SR/TB")


def _preview(samples: Node, plan: Plan, sound: SoundPlan) -> Node:
    """A start too near the end moves back, so that the preview keeps its length."""
    spec = plan.profile.music
    whole = _length(plan, sound)
    length = min(whole, Fraction(spec.preview_seconds) - _MP3_PADDING)
    start = min(Fraction(spec.preview_start), whole - length)
    fade = min(Fraction(2), length / 8)
    samples = samples.filter("atrim", start=decimal(start), duration=decimal(length)).filter("asetpts", "N/SR/TB")
    samples = samples.filter("afade", "in", duration=decimal(fade / 2))
    return samples.filter("afade", "out", start_time=decimal(length - fade), duration=decimal(fade))


async def _make_cover(runner: Runner, plan: Plan, url: str, name: str) -> bool:
    """Encoded anew, the cover loses the place and the camera that a photo's EXIF data holds."""
    picture = ffmpeg.input(url, **guards(plan.container), max_pixels=limits.PIXELS)[plan.cover]
    side = {axis: f"min(i{axis},{_COVER_SIDE})" for axis in "wh"}
    picture = picture.filter("scale", **side, force_original_aspect_ratio="decrease")
    picture = filters.for_jpeg(picture.filter("sidedata", mode="delete"))
    output = picture.output(f"out/{name}", vframes=1, update=1, flags="+bitexact", **{"q:v": 3}, **CLEAN)
    try:
        await runner.run(output.get_args())
    except Refused:
        (runner.out / name).unlink(missing_ok=True)
    return (runner.out / name).exists()
