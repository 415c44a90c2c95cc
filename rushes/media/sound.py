"""A video's sound, in pieces that are cut on AAC's own grid of packets.

AAC made chunk by chunk clicks at each seam. So each piece is encoded with some overlap on both sides, from the
same samples as its neighbours, and only the packets between the overlaps are kept.
"""

import asyncio
import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice, pairwise
from typing import Any

import ffmpeg

from rushes.media import aac
from rushes.media.aac import FRAME
from rushes.media.cmaf import INIT
from rushes.media.filters import Node
from rushes.media.inputs import CLEAN, SEEK_BY_BYTES, UNTRIED, decimal, feed_options
from rushes.media.mixing import at_loudness, out_channels, with_mixer
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Plan, SoundPlan
from rushes.model.profile import Audio
from rushes.model.revision import Product, Segment, Track

RATE = 48_000
_FAST_CODER_KBPS = 96
_BEFORE, _AFTER = 96, 16  # packets of overlap; the encoder's rate control needs a while to settle


@dataclass(frozen=True)
class Piece:
    """Packet n of a track starts `priming` samples before sample n * 1024 of the output."""

    track: int
    first_segment: int
    edges: tuple[int, ...]  # the first packet of each segment, then the end
    rate: int
    priming: int  # which the edit list takes off
    silent: int  # packets put in front of a copied track
    length: int  # samples of the whole track, as far as they matter to this piece


def can_be_cut(audio: Audio) -> bool:
    """A loudness needs one gain for the whole. A low bitrate needs the slower of ffmpeg's two coders, which never
    forgets how it started, so that its pieces would differ in quality.
    """
    return audio.loudness is None and audio.kbps >= _FAST_CODER_KBPS


def sound_name(track: int) -> str:
    return f"audio{track + 1}"


def piece_of(plan: Plan, index: int) -> Piece:
    assert plan.video and plan.profile.video
    number, track = divmod(index, len(plan.sounds))
    sound, edges = plan.sounds[track], plan.pieces
    rate = RATE if sound.copied is None else sound.sample_rate
    # The edit lists take the same time off picture and sound, so players that ignore them stay in sync too.
    delay = round(plan.video.delay / plan.video.rate * rate)
    silent = 0 if sound.copied is None else max(0, round((delay - sound.copied) / FRAME))
    priming = max(delay, FRAME) if sound.copied is None else sound.copied + silent * FRAME
    length, step = round(plan.timeline.duration * rate), plan.profile.video.segment_seconds * rate
    starts = [round((n * step + priming) / FRAME) if n else 0 for n in range(edges[number], edges[number + 1] + 1)]
    if plan.whole and number + 2 == len(edges):
        starts[-1] = math.ceil((length + priming) / FRAME)
    return Piece(track, edges[number], tuple(starts), rate, priming, silent, min(length, (starts[-1] + _AFTER) * FRAME))


async def encode_sound(runner: Runner, plan: Plan, index: int, source: Readable) -> Product:
    piece = piece_of(plan, index)
    sound = plan.sounds[piece.track]
    async with runner.serve(source) as url:
        if sound.copied is None:
            first = await _encode(runner, plan, sound, piece, url)
        else:
            stream = ffmpeg.input(url, **_input_options(plan, sound))[sound.feed.selector]
            copy = stream.output("sound.aac", c="copy", aframes=piece.edges[-1], **CLEAN)
            trial = stream.output("trial", format="null", aframes=piece.edges[-1])
            tail, first = await runner.run(ffmpeg.merge_outputs(copy, trial).get_args()), 0
            if runner.met_damage:  # a browser would stop there
                raise RushesError(Code.UNDECODABLE, "The sound is damaged.", tail)
    damaged = runner.met_damage and plan.container not in SEEK_BY_BYTES  # a capture begins in mid-packet
    notes = (f"Sound track {piece.track + 1} is damaged in the source, and is silent in places.",) * damaged
    return Product(tracks=(await asyncio.to_thread(_package, runner, sound, piece, first),), notes=notes)


def _input_options(plan: Plan, sound: SoundPlan) -> dict[str, Any]:
    return feed_options(sound.feed, plan.container) | (UNTRIED if plan.container == "mov" else {})


async def _encode(runner: Runner, plan: Plan, sound: SoundPlan, piece: Piece, url: str) -> int:
    """Returns the number of the first packet that it wrote."""
    first = max(0, piece.edges[0] - _BEFORE)
    start = (first + 1) * FRAME - piece.priming  # the encoder's first packet is its own lead-in
    options, entered = _input_options(plan, sound), 0
    if sound.exact and start > RATE:
        # Elsewhere the samples are counted from the beginning, which is the only way to meet the same ones again.
        entered, time = start, plan.timeline.origin + Fraction(start, RATE) - 1
        options |= {"seek_timestamp": 1, "noaccurate_seek": None, "ss": decimal(time)}

    def arguments(outputs: Node) -> list[str]:
        return ["-copyts", *with_mixer(outputs, sound, RATE, endless=True)]

    samples = on_timeline(ffmpeg.input(url, **options)[sound.feed.selector], plan, sound, entered)
    samples = samples.filter("atrim", start_sample=max(0, start) - entered, end_sample=piece.length - entered)
    samples = await at_loudness(runner, samples, plan.profile.audio.loudness, arguments)
    samples = samples.filter("adelay", f"{max(0, -start)}S", all=1).filter("asetpts", "N")
    bitrate = f"{plan.profile.audio.kbps * (out_channels(sound) + 2) // 4}k"
    output = samples.output(
        "sound.aac",
        acodec="aac",
        aac_coder="fast" if plan.profile.audio.kbps >= _FAST_CODER_KBPS else "twoloop",
        audio_bitrate=bitrate,
        **CLEAN,
    )
    await runner.run(arguments(output), seconds=(piece.length - start) / RATE)
    return first


def on_timeline(samples: Node, plan: Plan, sound: SoundPlan, start: int) -> Node:
    """The output's samples from `start` on, with real silence wherever the source has no sound."""
    samples = samples.filter("asetpts", f"PTS-({round(plan.timeline.origin * RATE) + start})").filter("atrim", start=0)
    if sound.loose_clock:  # it is followed by stretching slightly, since filling each wobble with silence would click
        return samples.filter("aresample", RATE, first_pts=0, min_hard_comp=0.1, **{"async": 200})
    return samples.filter("aresample", RATE, first_pts=0, min_hard_comp=0.015, min_comp=0.00001)


def _package(runner: Runner, sound: SoundPlan, piece: Piece, first: int) -> Track:
    name, segments = sound_name(piece.track), []
    (runner.out / name).mkdir()
    (runner.out / name / INIT).write_bytes(aac.init_segment(piece.rate, out_channels(sound), piece.priming))
    with (runner.folder / "sound.aac").open("rb") as file:
        packets = islice(
            chain([aac.SILENCE[out_channels(sound)]] * piece.silent, aac.read_adts(file)), piece.edges[0] - first, None
        )
        for number, (start, end) in enumerate(pairwise(piece.edges), piece.first_segment + 1):
            own = list(islice(packets, end - start))
            # A copied track may end a moment before the picture does.
            may_lack = 2 if sound.copied is not None and end * FRAME >= piece.length else 0
            if not own or len(own) < end - start - may_lack:
                raise RushesError(Code.BAD_OUTPUT, f"Sound segment {number} has {len(own)} of {end - start} packets.")
            data = aac.media_segment(number, start * FRAME, own)
            (runner.out / name / f"{number}.m4s").write_bytes(data)
            heard = len(own) * FRAME - (0 if start else piece.priming)
            segments.append(Segment(name=f"{name}/{number}.m4s", ticks=heard, size=len(data)))
    return Track(name=name, kind="audio", codecs=aac.CODECS, timescale=piece.rate, segments=tuple(segments))
