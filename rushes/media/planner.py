"""From a survey and a profile to a plan. No I/O."""

from collections.abc import Sequence
from fractions import Fraction

from rushes.media import passthrough, tracks
from rushes.media.sound import can_be_cut, sound_name
from rushes.media.survey import Survey
from rushes.media.tiling import Cuts, piece_edges
from rushes.media.timeline import Lane, lane_of, trimmed
from rushes.media.video_plan import UNSETTLED, plan_video
from rushes.model.asset import Facts
from rushes.model.errors import Code, RushesError
from rushes.model.job import Caption
from rushes.model.plan import Plan, SoundPlan, Span, TextPlan, Timeline, VideoPlan
from rushes.model.profile import Profile


def make_plan(survey: Survey, profile: Profile, captions: Sequence[Caption], basis: str, cuts: Cuts) -> Plan:
    """From a survey of a source's beginning, the plan has only the tasks whose bytes are all there."""
    probe = survey.probe
    # ffprobe names a sample format only if it has a decoder.
    lanes = [lane_of(survey.packets[s.index]) for s in probe.of_type("audio") if s.channels and s.sample_fmt]
    heard = [lane for lane in lanes if lane.runs]
    video, pieces, texts, notes = None, tuple[int, ...](), tuple[TextPlan, ...](), []
    if survey.video and profile.video:
        timeline, video = plan_video(survey, heard, profile, cuts)
        sounds = tuple(_plan_sound(survey, lane, timeline, video, profile) for lane in heard)
        pieces = _pieces(survey, heard, sounds, timeline, profile, cuts)
        texts = tracks.plan_texts(probe, captions)
        if len(timeline.spans) > 1:
            notes.append(f"Jumps in the source's timestamps were closed: {len(timeline.spans) - 1}.")
    elif heard:
        sounds = tuple(tracks.plan_sound(probe, lane) for lane in heard)
        # Music is played sample after sample, whatever its timestamps say.
        start, end = trimmed(max(sound.seconds for sound in sounds), profile.trim)
        timeline = Timeline(spans=(Span(start=Fraction(0), shift=Fraction(0)),), origin=start, duration=end - start)
    elif profile.video:
        raise RushesError(Code.NOT_MEDIA, "The file holds neither a moving picture nor sound that can be decoded.")
    else:
        raise RushesError(Code.PROFILE_MISMATCH, "The profile takes only sound, and the file has none.")
    return Plan(
        basis=basis,
        whole=survey.whole,
        profile=profile,
        container=probe.container,
        header_bytes=survey.header_bytes,
        timeline=timeline,
        video=video,
        sounds=sounds,
        pieces=pieces,
        texts=texts,
        cover=probe.selector(survey.cover) if survey.cover and not video else None,
        tags={} if video else tracks.music_tags(probe),
        facts=_facts(survey, timeline, video, sounds, texts),
        notes=(*notes, *tracks.left_out(survey, heard, not video, captions)),
    )


def _plan_sound(survey: Survey, lane: Lane, timeline: Timeline, video: VideoPlan, profile: Profile) -> SoundPlan:
    assert profile.video
    sound = tracks.plan_sound(survey.probe, lane)
    if len(timeline.spans) > 1:
        return sound
    if profile.video.passthrough:
        sound = sound.replace(
            copied=passthrough.sound_priming(survey.probe, lane, timeline, video, profile, survey.whole)
        )
    # A resampler's phase depends on where it starts, so only 48 kHz can be entered anywhere.
    exact = sound.copied is None and sound.sample_rate == 48_000 and passthrough.is_exact(survey.probe, lane.packets)
    return sound.replace(exact=exact)


def _pieces(
    survey: Survey, heard: list[Lane], sounds: Sequence[SoundPlan], timeline: Timeline, profile: Profile, cuts: Cuts
) -> tuple[int, ...]:
    assert profile.video
    seconds, exact = profile.video.segment_seconds, all(sound.exact for sound in sounds)
    length = timeline.duration
    if not survey.whole:
        length = min([length, *(lane.end - timeline.origin for lane in heard)]) - UNSETTLED
    edges = piece_edges(length, seconds, survey.whole, exact, cuts)
    if can_be_cut(profile.audio):
        return edges
    return (0, edges[-1]) if survey.whole else (0,)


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
    copied = [rung.name for rung in video.rungs if rung.copied]
    copied += [sound_name(track) for track, sound in enumerate(sounds) if sound.copied is not None]
    return facts.replace(
        width=width, height=height, frame_rate=round(float(video.rate), 3), rungs=names, copied=tuple(copied)
    )
