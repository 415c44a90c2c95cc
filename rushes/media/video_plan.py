"""Planning the picture: its grid on the timeline, its rungs and its chunks."""

import math
from fractions import Fraction
from itertools import pairwise

from rushes.media import tiling
from rushes.media.inputs import SEEK_BY_BYTES
from rushes.media.ladder import build_ladder
from rushes.media.passthrough import keyframe_boundaries
from rushes.media.picture import describe
from rushes.media.rate import WINDOW, choose_grid
from rushes.media.stillness import stillness_of
from rushes.media.survey import Survey
from rushes.media.timeline import Lane, close_jumps, lane_of, trimmed
from rushes.model.errors import Code, RushesError
from rushes.model.plan import Chunk, Seek, Timeline, VideoPlan
from rushes.model.profile import Profile

# Sound that overhangs the picture by less than this is a codec's padding. It is cut, rather than a frame repeated.
_OVERHANG = Fraction(1, 10)
# The end of an unfinished source is left alone: so many seconds, and as many frames as a codec can reorder.
UNSETTLED, _REORDERED = Fraction(3, 2), 17
# Of a full chunk's cost. On two cores, such a title is done within three seconds, and such a first segment in one.
_BRIEF, _QUICK = Fraction(3, 5), Fraction(1, 6)
_STILL = Fraction(1, 2)  # of a moving picture's cost, at most
_WORTH_A_LOOK = Fraction(1, 10)  # of a full chunk's cost. In a cheaper one, the look would cost what it can save.
_CORES_OF_ONE = 2  # that one ffmpeg can fill, with a thread each for the decoder, the filters and every rung


def plan_video(survey: Survey, heard: list[Lane], profile: Profile, cuts: tiling.Cuts) -> tuple[Timeline, VideoPlan]:
    assert survey.video and profile.video
    spec, time_base, packets = profile.video, survey.video.time_base, survey.packets[survey.video.index]
    lag = _lag(survey)
    # AVI has no other clock than the frame count, so there the lag is an error. In MPEG it is the truth.
    true_lag = survey.probe.container in SEEK_BY_BYTES
    lane = lane_of(packets, lag if true_lag else 0, survey.frames[0].best_effort_timestamp)
    if not lane.runs:
        raise RushesError(Code.UNDECODABLE, "The picture has no frame with a timestamp.")
    spans = close_jumps([lane, *heard])
    picture = describe(survey.video, survey.frames)
    opening = sorted(time + placed.shift for placed in lane.runs[:WINDOW] for time in placed.times[:WINDOW])
    fields = picture.interlaced and spec.deinterlace == "fields"
    rate, phase = choose_grid(opening[:WINDOW], time_base, fields, spec.max_fps)

    # The grid lies on the source's frames, and reaches out as far as the sound does.
    origin, end = lane.start + phase, lane.end
    if (early := origin - min((sound.start for sound in heard), default=origin)) > _OVERHANG:
        origin -= math.ceil(early * rate - Fraction(1, 10)) / rate
    if survey.whole and (sound_end := max((sound.end for sound in heard), default=end)) > end + _OVERHANG:
        end = origin + math.ceil((sound_end - origin) * rate - Fraction(1, 10)) / rate
    last_time = max((placed.times[-1] + placed.shift) * time_base for placed in lane.runs)
    length = max(end - origin, (math.floor((last_time - origin) * rate) + 1) / rate)
    start, stop = (round(time * rate) for time in trimmed(length, profile.trim))
    origin, frames = origin + start / rate, max(1, stop - start)
    last_frame = round((last_time - origin) * rate)

    rungs = build_ladder(picture.shown, rate, spec.rungs, hdr=picture.hdr and not profile.watermark)
    boundaries = tiling.segment_boundaries(frames, rate, spec.segment_seconds)
    if survey.closed_gops and (
        at_keys := keyframe_boundaries(packets, picture, rungs[0], rate, origin, frames, profile, survey.whole)
    ):
        boundaries, rungs = at_keys, (rungs[0].replace(copied=True), *rungs[1:])
    ready = frames
    if not survey.whole:
        latest = sorted(time + placed.shift for placed in lane.runs for time in placed.times[-_REORDERED:])
        settled = latest[-_REORDERED:][0] * time_base
        ready = min(frames - 1, math.floor((min(settled, last_time - UNSETTLED) - origin) * rate))
    longest = Fraction(spec.chunk_seconds or tiling.longest_chunk(picture, rungs, rate, spec.preset, cuts.idle)) * rate
    grade = stillness_of(lane, picture, origin, rate)
    worth_a_look = _WORTH_A_LOOK * tiling.longest_chunk(picture, rungs, rate, spec.preset) * rate  # frames

    def cost_until(frame: int) -> Fraction:
        return frame / longest * (_STILL if grade(0, frame).stillness else 1)

    def graded(chunk: Chunk) -> Chunk:
        first, end = boundaries[chunk.first], boundaries[chunk.last]
        stillness, look_at = grade(first, end)
        return chunk.replace(stillness=stillness, look_at=look_at if end - first >= worth_a_look else None)

    brief = survey.whole and not spec.chunk_seconds and cost_until(frames) <= _BRIEF
    edges = tiling.chunk_edges(boundaries, ready, longest, bool(spec.chunk_seconds), cuts)
    if brief and cuts.slots <= _CORES_OF_ONE and len(cuts.chunks) == 1:  # starting x264 has its price
        edges = [0, edges[-1]]
    # The deinterlacer looks at the frame before. Without pts, a keyframe's time is known only roughly.
    lead = 3 if picture.interlaced or packets.lacks_pts else 0
    chunks = tiling.chunks_at(edges, boundaries, rate, _keyframes(lane, survey.probe.container, origin), lead)
    chunks = tuple(map(graded, chunks))
    if survey.whole and len(chunks) == len(cuts.chunks) and not chunks[-1].stillness:
        # All but the last have been begun, so no other will fill the cores.
        chunks = (*chunks[:-1], chunks[-1].replace(threads=min(_CORES_OF_ONE, cuts.slots)))
    if cost_until(boundaries[1]) > _QUICK and not (brief or cuts.alone or spec.chunk_seconds or spec.scores):
        chunks = tiling.low_rung_first(chunks, rungs)
    return Timeline(spans=spans, origin=origin, duration=frames / rate), VideoPlan(
        feed=lane.feed(survey.probe.selector(survey.video)),
        picture=picture,
        rate=rate,
        lag=Fraction(0) if true_lag else lag * time_base,
        first_frame=round((lane.start - origin) * rate),
        last_frame=last_frame,
        boundaries=boundaries,
        chunks=chunks,
        rungs=rungs,
    )


def _lag(survey: Survey) -> int:
    """Where packets have no pts, the decoder stamps each frame with the dts of a later packet."""
    assert survey.video
    packets, stamp = survey.packets[survey.video.index], survey.frames[0].best_effort_timestamp
    run = next((run for run in packets.runs if run.keys), None)
    if not packets.lacks_pts or stamp is None or run is None:
        return 0
    return max(0, stamp - run.dts[run.keys[0].packet])


def _keyframes(lane: Lane, container: str, origin: Fraction) -> list[tiling.Keyframe]:
    time_base = lane.packets.stream.time_base
    keys = [(time, position, placed.shift) for placed in lane.runs for time, position in placed.keys]
    if container not in SEEK_BY_BYTES and len(lane.packets.runs) > 1:
        return []  # a time would name several places
    keyframes = []
    for (time, position, shift), (following, *_) in pairwise([*keys, *keys[-1:]]):
        # ffmpeg aims 3/23 s early where there are B-frames, which would cost a whole GOP. So aim into it.
        inside = min(Fraction(3, 20), (following - time) * time_base / 2 or 1)
        seek = Seek(position=position) if container in SEEK_BY_BYTES else Seek(time=time * time_base + inside)
        if seek.position != 0:
            keyframes.append(tiling.Keyframe((time + shift) * time_base - origin, seek))
    return sorted(keyframes, key=lambda keyframe: keyframe.time)
