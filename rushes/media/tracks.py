"""Which sound tracks, subtitles and tags are carried over, and what is said of the rest."""

from collections.abc import Sequence

import langcodes

from rushes.media.probe import Probe, Stream
from rushes.media.survey import Survey
from rushes.media.timeline import Lane
from rushes.model.job import Caption
from rushes.model.plan import SoundPlan, TextPlan

_TEXT_CODECS = ("subrip", "srt", "ass", "ssa", "webvtt", "mov_text", "text")
# An allow-list: other tags can name a place, a device or a buyer.
_MUSIC_TAGS = (
    *("title", "artist", "album", "album_artist", "composer", "performer", "genre", "date", "track", "disc"),
    *("tracktotal", "disctotal", "compilation", "copyright", "publisher", "isrc", "tsrc", "language"),
    *("comment", "lyrics", "grouping", "bpm", "tbpm", "album-sort", "artist-sort", "title-sort"),
    *("replaygain_", "musicbrainz", "lyrics-"),
)


def language_of(text: str) -> str:
    """A BCP 47 tag, as players want it: "ger" and "deu" are both "de"."""
    return langcodes.standardize_tag(text) if langcodes.tag_is_valid(text) else "und"


def _label(stream: Stream) -> str:
    return (stream.tag("title") or stream.tag("name"))[:100]


def plan_sound(probe: Probe, lane: Lane) -> SoundPlan:
    packets, stream = lane.packets, lane.packets.stream
    return SoundPlan(
        feed=lane.feed(probe.selector(stream)).replace(late=probe.late),
        language=language_of(stream.tag("language")),
        label=_label(stream),
        channels=stream.channels,
        sample_rate=stream.sample_rate,
        bits=stream.bits_per_raw_sample or stream.bits_per_sample,
        loose_clock=packets.uneven > 2 + packets.count / 10,
        seconds=packets.filled * stream.time_base or lane.end - lane.start,
    )


def plan_texts(probe: Probe, captions: Sequence[Caption]) -> tuple[TextPlan, ...]:
    embedded = (
        TextPlan(
            selector=probe.selector(stream),
            verbatim=stream.codec_name == "subrip",
            language=language_of(stream.tag("language")),
            label=_label(stream),
            forced=bool(stream.disposition.get("forced")),
        )
        for stream in probe.of_type("subtitle")
        if stream.codec_name in _TEXT_CODECS
    )
    return (*embedded, *(TextPlan(caption=c, language=c.language, label=c.label) for c in captions))


def music_tags(probe: Probe) -> dict[str, str]:
    # Ogg keeps its tags on the stream.
    on_stream = probe.of_type("audio")[0].tags if probe.container == "ogg" else {}
    return {
        name: value[:20_000]
        for name, value in {**probe.format.tags, **on_stream}.items()
        if "=" not in name and (name.lower() in _MUSIC_TAGS or name.lower().startswith(_MUSIC_TAGS[-3:]))
    }


def left_out(survey: Survey, sounds: Sequence[Lane], music: bool, captions: Sequence[Caption]) -> list[str]:
    notes = []
    heard = [lane.packets.stream for lane in sounds]
    for stream in survey.probe.streams:
        what = f"track {stream.index} ({stream.codec_name or stream.codec_tag_string})"
        filled = stream.index in survey.packets and survey.packets[stream.index].count
        if stream.codec_type == "subtitle" and music:
            notes.append(f"Subtitle {what} was left out: music has no subtitles.")
        elif stream.codec_type == "subtitle" and stream.codec_name not in _TEXT_CODECS:
            notes.append(f"Subtitle {what} was left out: it is not text.")
        elif stream.codec_type == "audio" and stream not in heard:
            notes.append(f"Sound {what} was left out: it {'cannot be decoded' if filled else 'is empty'}.")
        elif stream.codec_type == "video" and not filled:
            notes.append(f"Video {what} was left out: it has no frames.")
        elif stream.codec_type == "video" and not music and stream not in (survey.video, survey.cover):
            notes.append(f"Video {what} was left out: only one picture is encoded.")
    if music and captions:
        notes.append("The subtitle files were left out: music has no subtitles.")
    if any(frame.has_side_data("A53") for frame in survey.frames):
        notes.append("The closed captions inside the picture (CEA-608/708) were left out.")
    return notes
