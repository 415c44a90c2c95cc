"""The DASH manifest, over the same segments as HLS."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rushes.media import bitrate
from rushes.media.cmaf import INIT
from rushes.media.hls import display_names
from rushes.media.mixing import out_channels
from rushes.media.texts import text_file
from rushes.model.plan import Plan
from rushes.model.revision import Product, Track

MANIFEST = "manifest.mpd"
_ROLES = "urn:mpeg:dash:role:2011"
_CHANNELS = "urn:mpeg:dash:23003:3:audio_channel_configuration:2011"


def manifest(plan: Plan, made: Product) -> str:
    assert plan.video
    tracks = {track.name: track for track in made.tracks}
    root = Element(
        "MPD",
        xmlns="urn:mpeg:dash:schema:mpd:2011",
        profiles="urn:mpeg:dash:profile:isoff-live:2011",
        type="static",
        mediaPresentationDuration=f"PT{float(plan.timeline.duration):.3f}S",
        minBufferTime=f"PT{bitrate.target_duration(tracks[plan.video.rungs[0].name])}S",
    )
    period = SubElement(root, "Period", id="0", start="PT0S")

    def adaptation_set(kind: str, mime: str, **more: str) -> Element:
        return SubElement(period, "AdaptationSet", more, id=str(len(period)), contentType=kind, mimeType=mime)

    # A player switches only within a set, and not between codecs.
    rungs = [rung for rung in plan.video.rungs if rung.name in tracks]
    for codec, hdr in dict.fromkeys((rung.codec, rung.hdr) for rung in rungs):
        group = adaptation_set("video", "video/mp4", segmentAlignment="true", startWithSAP="1")
        # ITU-T H.273's numbers for BT.2020, and for PQ or HLG.
        transfer = "16" if plan.video.picture.transfer == "smpte2084" else "18"
        colour = {"ColourPrimaries": "9", "TransferCharacteristics": transfer, "MatrixCoefficients": "9"}
        for name, value in colour.items() if hdr else ():
            SubElement(group, "SupplementalProperty", schemeIdUri=f"urn:mpeg:mpegB:cicp:{name}", value=value)
        for rung in (rung for rung in rungs if rung.codec == codec):
            size = {"width": str(rung.width), "height": str(rung.height), "sar": "1:1"}
            element = _representation(group, tracks[rung.name], frameRate=str(plan.video.rate), **size)
            _list_segments(element, tracks[rung.name])
    sounds = [track for track in made.tracks if track.kind == "audio"]
    for track, sound, name in zip(sounds, plan.sounds, display_names(plan.sounds), strict=True):
        group = adaptation_set("audio", "audio/mp4", lang=sound.language, startWithSAP="1")
        SubElement(group, "Label").text = name
        SubElement(group, "Role", schemeIdUri=_ROLES, value="main" if track is sounds[0] else "alternate")
        element = _representation(group, track, audioSamplingRate=str(track.timescale))
        SubElement(element, "AudioChannelConfiguration", schemeIdUri=_CHANNELS, value=str(out_channels(sound)))
        _list_segments(element, track)
    for number, (text, name) in enumerate(zip(plan.texts, display_names(plan.texts), strict=True)):
        group = adaptation_set("text", "text/vtt", lang=text.language)
        SubElement(group, "Label").text = name
        SubElement(group, "Role", schemeIdUri=_ROLES, value="forced-subtitle" if text.forced else "subtitle")
        element = SubElement(group, "Representation", id=f"subtitles{number + 1}", bandwidth="256")
        SubElement(element, "BaseURL").text = text_file(number)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _representation(group: Element, track: Track, **more: str) -> Element:
    peak = str(bitrate.peak(track))
    return SubElement(group, "Representation", id=track.name, codecs=track.codecs, bandwidth=peak, attrib=more)


def _list_segments(representation: Element, track: Track) -> None:
    template = SubElement(
        representation,
        "SegmentTemplate",
        timescale=str(track.timescale),
        initialization=f"{track.name}/{INIT}",
        media=f"{track.name}/$Number$.m4s",
        startNumber="1",
    )
    timeline = SubElement(template, "SegmentTimeline")
    for ticks, run in groupby(segment.ticks for segment in track.segments):
        start = {} if len(timeline) else {"t": "0"}
        SubElement(timeline, "S", start, d=str(ticks), r=str(len(list(run)) - 1))


def point_into(folder: str, document: str) -> str:
    return document.replace("<Period ", f"<BaseURL>{folder}/</BaseURL>\n  <Period ", 1)
