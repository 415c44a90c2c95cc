"""From a survey and a profile to a plan. No I/O."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from rushes.media import tiling, tracks
from rushes.media.inputs import SEEK_BY_BYTES
from rushes.media.ladder import build_ladder
from rushes.media.picture import describe
from rushes.media.rate import WINDOW, choose_grid
from rushes.media.survey import Survey
from rushes.media.timeline import Lane, close_jumps, lane_of
from rushes.model import limits
from rushes.model.asset import Facts
from rushes.model.errors import Code, RushesError
from rushes.model.job import Caption
from rushes.model.plan import Plan, Seek, SoundPlan, Span, TextPlan, Timeline, VideoPlan
from rushes.model.profile import Profile, Trim, Video

# Sound that overhangs the picture by less than this is a codec's padding. It is cut, rather than a frame repeated.
_OVERHANG = Fraction(1, 10)


def make_plan(survey: Survey, profile: Profile, captions: Sequence[Caption], source_sha256: str) -> Plan:
    probe = survey.probe
    lanes = [lane_of(survey.packets[s.index]) for s in probe.of_type("audio") if s.channels and s.codec_name]
    heard = [lane for lane in lanes if lane.runs]
    video, texts, notes = None, tuple[TextPlan, ...](), []
    if survey.video and profile.video:
        timeline, video = _plan_video(survey, heard, profile.video, profile.trim)
        sounds = tuple(tracks.plan_sound(probe, lane) for lane in heard)
        texts = tracks.plan_texts(probe, captions)
        if len(timeline.spans) > 1:
            notes.append(f"Jumps in the source's timestamps were closed: {len(timeline.spans) - 1}.")
    elif heard:
        sounds = tuple(tracks.plan_sound(probe, lane) for lane in heard)
        # Music is played sample after sample, whatever its timestamps say.
        start, end = _trimmed(max(sound.seconds for sound in sounds), profile.trim)
        timeline = Timeline(spans=(Span(start=Fraction(0), shift=Fraction(0)),), origin=start, duration=end - start)
    elif profile.video:
        raise RushesError(Code.NOT_MEDIA, "The file holds neither a moving picture nor sound.")
    else:
        raise RushesError(Code.PROFILE_MISMATCH, "The profile takes only sound, and the file has none.")
    return Plan(
        source_sha256=source_sha256,
        profile=profile,
        container=probe.container,
        header_bytes=survey.header_bytes,
        timeline=timeline,
        video=video,
        sounds=sounds,
        texts=texts,
        cover=probe.selector(survey.cover) if survey.cover and not video else None,
        tags={} if video else tracks.music_tags(probe),
        facts=_facts(survey, timeline, video, sounds, texts),
        notes=(*notes, *tracks.left_out(survey, heard, not video, captions)),
    )


def _plan_video(survey: Survey, heard: list[Lane], spec: Video, trim: Trim) -> tuple[Timeline, VideoPlan]:
    assert survey.video
    time_base = survey.video.time_base
    lag = _lag(survey)
    # AVI has no other clock than the frame count, so there the lag is an error. In MPEG it is the truth.
    true_lag = survey.probe.container in SEEK_BY_BYTES
    lane = lane_of(survey.packets[survey.video.index], lag if true_lag else 0, survey.frames[0].best_effort_timestamp)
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
    if (sound_end := max((sound.end for sound in heard), default=end)) > end + _OVERHANG:
        end = Fraction(math.ceil((sound_end - origin) * rate - Fraction(1, 10)), 1) / rate + origin
    last_time = max((placed.times[-1] + placed.shift) * time_base for placed in lane.runs)
    length = max(end - origin, (math.floor((last_time - origin) * rate) + 1) / rate)
    start, stop = (round(time * rate) for time in _trimmed(length, trim))
    origin, frames = origin + start / rate, max(1, stop - start)

    rungs = build_ladder(picture.shown, rate, spec.rungs)
    boundaries = tiling.segment_boundaries(frames, rate, spec.segment_seconds)
    seconds = Fraction(spec.chunk_seconds or tiling.chunk_seconds(picture, rungs, rate, frames / rate))
    # The deinterlacer looks at the frame before. Without pts, a keyframe's time is known only roughly.
    lead = 3 if picture.interlaced or lane.packets.lacks_pts else 0
    keyframes = _keyframes(lane, survey.probe.container, origin)
    return Timeline(spans=spans, origin=origin, duration=frames / rate), VideoPlan(
        feed=lane.feed(survey.probe.selector(survey.video)),
        picture=picture,
        rate=rate,
        lag=Fraction(0) if true_lag else lag * time_base,
        first_frame=round((lane.start - origin) * rate),
        last_frame=round((last_time - origin) * rate),
        boundaries=boundaries,
        chunks=tiling.tile(boundaries, rate, seconds, keyframes, lead),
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


def _trimmed(length: Fraction, trim: Trim) -> tuple[Fraction, Fraction]:
    if length > limits.SECONDS:
        message = f"The file lasts {float(length) / 3600:.1f} hours; the limit is {limits.SECONDS // 3600}."
        raise RushesError(Code.OVER_LIMIT, message)
    if trim.start and trim.start >= length:
        message = f"The trim starts at {trim.start:g} s, but the file ends at {float(length):.1f} s."
        raise RushesError(Code.PROFILE_MISMATCH, message)
    return Fraction(str(trim.start)), min(length, Fraction(str(trim.end))) if trim.end else length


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


def _facts(
    survey: Survey,
    timeline: Timeline,
    video: VideoPlan | None,
    sounds: Sequence[SoundPlan],
    texts: Sequence[TextPlan],
) -> Facts:
    main = survey.video if video and survey.video else survey.probe.of_type("audio")[0]
    facts = Facts(
        kind="video" if video else "music",
        seconds=round(float(timeline.duration), 3),
        container=survey.probe.container,
        codec=main.codec_name,
        sound_tracks=tuple(sound.language for sound in sounds),
        subtitle_tracks=tuple(text.language for text in texts),
    )
    if not video:
        return facts
    width, height = video.picture.shown
    names = tuple(rung.name for rung in video.rungs)
    return facts.replace(width=width, height=height, frame_rate=round(float(video.rate), 3), rungs=names)
