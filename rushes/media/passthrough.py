"""When the source's own picture or sound can be used as it is: only where it plays as well as an encode would."""

from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from rushes.media import aac
from rushes.media.packets import Packets
from rushes.media.probe import Probe, Stream
from rushes.media.reader import Readable, read_bytes
from rushes.media.tiling import STUB
from rushes.media.timeline import Lane
from rushes.model.plan import Picture, Rung, Timeline, VideoPlan
from rushes.model.profile import Profile, Trim
from rushes.tasks import bounded

_PROFILES = ("High", "Main", "Constrained Baseline")
_LONGEST_GOP = Fraction(41, 10)  # seconds; 4 at any rate
_PEAK = Fraction(3, 2)  # of the cap: as much as an encode may reach in one segment, by emptying its buffer
_IDR, _PARAMETER_SETS, _NO_PICTURE = 5, (7, 8), range(6, 13)  # kinds of NAL unit


def looks_conforming(probe: Probe, stream: Stream, packets: Packets) -> bool:
    return (
        probe.container == "mov"
        and (stream.codec_tag_string, stream.pix_fmt, stream.nal_length_size) == ("avc1", "yuv420p", 4)
        and stream.profile in _PROFILES
        and not stream.side_data_list  # rotation, cropping, 3D and the like would be lost or passed on
        and len(packets.runs) == 1
        and not (packets.runs[0].hidden or packets.lacks_pts or packets.changes_config)
    )


async def has_closed_gops(source: Readable, packets: Packets) -> bool:
    """A container also marks recovery points as keyframes. A segment must start on an IDR picture.

    And one init segment must serve for all: joined files bring other parameter sets with them.
    """

    async def parameter_sets(position: int) -> bytes | None:
        """Those in front of the picture, if it is an IDR picture."""
        found = b""
        while len(head := await read_bytes(source, position, 5)) == 5 and (kind := head[4] & 0x1F) in _NO_PICTURE:
            length = int.from_bytes(head[:4])
            found += await read_bytes(source, position + 4, min(length, 1024)) if kind in _PARAMETER_SETS else b""
            position += 4 + length
        return found if len(head) == 5 and head[4] & 0x1F == _IDR else None

    found = set(await bounded((key.position for key in packets.runs[0].keys), 16, parameter_sets))
    return len(found) == 1 and None not in found


def keyframe_boundaries(
    packets: Packets,
    picture: Picture,
    top: Rung,
    rate: Fraction,
    origin: Fraction,
    frames: int,
    profile: Profile,
    whole: bool,
) -> tuple[int, ...] | None:
    """Segment boundaries at the source's keyframes, if its picture can serve as the top rung."""
    assert profile.video
    stream, run = packets.stream, packets.runs[0]
    if profile.watermark or top.codec != "h264" or (top.width, top.height) != (picture.width, picture.height):
        return None
    plain = picture.pixel_aspect == 1 and not picture.turns and not picture.interlaced and picture.matrix == "bt709"
    if not plain or not {picture.primaries, picture.transfer} <= {"bt709", "unknown"}:
        return None
    if stream.level > max(42, round(10 * float(top.level))):
        return None
    # Every frame must lie on the grid as it is, and be decoded no further ahead than in the other rungs.
    step, start, delay = 1 / rate / stream.time_base, origin / stream.time_base, VideoPlan.delay_at(rate)
    if step.denominator != 1 or start.denominator != 1 or not run.keys or run.keys[0].packet:
        return None
    keys = [key.packet for key in run.keys]
    if not whole:  # its last GOP is not all there
        frames = keys.pop() if len(keys) > 1 else 0
    if not frames or profile.trim != Trim() or (whole and len(run.pts) != frames):
        return None
    for first, end in pairwise([*keys, frames]):
        grid, gop = range(int(start + first * step), int(start + end * step), int(step)), run.pts[first:end]
        if len(gop) > _LONGEST_GOP * rate or gop[0] != grid[0] or sorted(gop) != list(grid):
            return None
        if any(slot - pts > delay * grid.step for slot, pts in zip(grid, gop, strict=True)):
            return None
    boundaries = _segments(keys, frames, rate, profile.video.segment_seconds)
    peak = max(8 * sum(run.sizes[a:b]) * rate / max(Fraction(b - a), 2 * rate) for a, b in pairwise(boundaries))
    if peak > _PEAK * top.max_kbps * 1000:
        return None
    # A last segment that is not full may yet take in another GOP.
    full = (
        whole or len(boundaries) == 2 or frames - boundaries[-2] >= rate * Fraction(profile.video.segment_seconds) - 1
    )
    return boundaries if full else boundaries[:-1]


def _segments(keys: Sequence[int], frames: int, rate: Fraction, seconds: float) -> tuple[int, ...]:
    """As many whole GOPs in each as fit."""
    starts, reach = [0], round(rate * Fraction(seconds) * Fraction(41, 40))
    while (following := bisect_right(keys, starts[-1])) < len(keys) and frames - starts[-1] > reach:
        starts.append(keys[max(following, bisect_right(keys, starts[-1] + reach) - 1)])
    if len(starts) > 1 and frames - starts[-1] < rate * STUB:
        starts.pop()
    return (*starts, frames)


def sound_priming(
    probe: Probe, lane: Lane, timeline: Timeline, video: VideoPlan, profile: Profile, whole: bool
) -> int | None:
    """If the track can be copied, the samples by which its first packet starts before the output does."""
    stream, packets = lane.packets.stream, lane.packets
    rate = stream.sample_rate
    conforms = (stream.codec_name, stream.profile) == ("aac", "LC") and rate in aac.RATES and stream.channels <= 2
    if not conforms or not is_exact(probe, packets) or stream.channel_layout not in ("mono", "stereo"):
        return None
    if profile.audio.loudness is not None or not 0 < stream.bit_rate <= 1600 * profile.audio.kbps:
        return None
    priming = round(timeline.origin * rate) - packets.runs[0].pts[0]
    # A player that ignores edit lists hears the priming, and sees the picture's delay. They must nearly cancel.
    if not 0 <= priming <= (video.delay / video.rate + Fraction(15, 1000)) * rate:
        return None
    short = timeline.duration * rate + priming - packets.count * aac.FRAME
    return priming if not whole or short <= aac.FRAME else None


def is_exact(probe: Probe, packets: Packets) -> bool:
    """Whether timestamps count the track's samples exactly, so that any sample can be sought."""
    stream = packets.stream
    if probe.container != "mov" or stream.time_base * stream.sample_rate != 1 or len(packets.runs) != 1:
        return False
    steps = {b - a for a, b in pairwise(packets.runs[0].pts)}
    return stream.codec_name.startswith("pcm_") or steps == {{"aac": 1024, "ac3": 1536}.get(stream.codec_name)}
