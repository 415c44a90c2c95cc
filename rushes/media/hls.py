"""HLS playlists (RFC 8216)."""

import math
import re
from collections.abc import Iterator, Sequence

from rushes.media import bitrate
from rushes.media.cmaf import INIT
from rushes.media.mixing import out_channels
from rushes.media.texts import text_file
from rushes.model.plan import Plan, SoundPlan, TextPlan
from rushes.model.revision import Product, Track

MASTER = "master.m3u8"


def playlists(plan: Plan, made: Product, growing: bool = False) -> dict[str, str]:
    """`growing` playlists hold what has been encoded so far, and players load them again for more."""
    tracks = made.ts_tracks or made.tracks
    files = {f"{track.name}/index.m3u8": _media(track, bool(made.ts_tracks), growing) for track in tracks}
    seconds = float(plan.timeline.duration)
    for index in range(len(plan.texts)):
        name = text_file(index, ts=bool(made.ts_tracks)).rpartition("/")[2]
        files[_text_playlist(index)] = _playlist(3, math.ceil(seconds), [f"#EXTINF:{seconds:.6f},", name])
    return {**files, MASTER: "\n".join(_master(plan, made)) + "\n"}


def _text_playlist(index: int) -> str:
    return text_file(index).replace(".vtt", ".m3u8")


def _playlist(version: int, target: int, lines: list[str], growing: bool = False) -> str:
    head = ["#EXTM3U", f"#EXT-X-VERSION:{version}", f"#EXT-X-TARGETDURATION:{target}"]
    if growing:  # without START, a player would take it for live and begin near the end
        return "\n".join([*head, "#EXT-X-PLAYLIST-TYPE:EVENT", "#EXT-X-START:TIME-OFFSET=0", *lines, ""])
    return "\n".join([*head, "#EXT-X-PLAYLIST-TYPE:VOD", *lines, "#EXT-X-ENDLIST", ""])


def _media(track: Track, ts: bool, growing: bool) -> str:
    lines = [] if ts else [f'#EXT-X-MAP:URI="{INIT}"']
    for segment in track.segments:
        lines += [f"#EXTINF:{float(track.seconds(segment)):.6f},", segment.name.rpartition("/")[2]]
    return _playlist(3 if ts else 6, bitrate.target_duration(track), lines, growing)


def _master(plan: Plan, made: Product) -> Iterator[str]:
    assert plan.video
    yield from ("#EXTM3U", "#EXT-X-INDEPENDENT-SEGMENTS")
    tracks = made.ts_tracks or made.tracks
    sounds = [track for track in tracks if track.kind == "audio"]
    # In MPEG-TS the default sound is inside each rung, and has no playlist of its own.
    uris = [""] * (len(plan.sounds) - len(sounds)) + [f',URI="{track.name}/index.m3u8"' for track in sounds]
    for number, (sound, name) in enumerate(zip(plan.sounds, display_names(plan.sounds), strict=True)):
        if sounds:
            yield (
                f'#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="audio",{_naming(name, sound.language)},'
                f"DEFAULT={'NO' if number else 'YES'},AUTOSELECT={_autoselect(plan.sounds, number)},"
                f'CHANNELS="{out_channels(sound)}"{uris[number]}'
            )
    for number, (text, name) in enumerate(zip(plan.texts, display_names(plan.texts), strict=True)):
        yield (
            f'#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="subtitles",{_naming(name, text.language)},DEFAULT=NO,'
            f"AUTOSELECT={_autoselect(plan.texts, number)},FORCED={'YES' if text.forced else 'NO'},"
            f'URI="{_text_playlist(number)}"'
        )
    groups = ',AUDIO="audio"' * bool(sounds) + ',SUBTITLES="subtitles"' * bool(plan.texts)
    sound_peak = max(map(bitrate.peak, sounds), default=0)
    sound_average = max(map(bitrate.average, sounds), default=0)
    by_name = {track.name: track for track in tracks}
    hdr = "PQ" if plan.video.picture.transfer == "smpte2084" else "HLG"
    for rung, track in ((rung, by_name[rung.name]) for rung in plan.video.rungs if rung.name in by_name):
        codecs = ",".join(dict.fromkeys([*track.codecs.split(","), *(sound.codecs for sound in sounds)]))
        yield (
            f"#EXT-X-STREAM-INF:BANDWIDTH={bitrate.peak(track) + sound_peak},"
            f'AVERAGE-BANDWIDTH={bitrate.average(track) + sound_average},CODECS="{codecs}",'
            f"RESOLUTION={rung.width}x{rung.height},FRAME-RATE={float(plan.video.rate):.3f},"
            f"VIDEO-RANGE={hdr if rung.hdr else 'SDR'},CLOSED-CAPTIONS=NONE{groups}"
        )
        yield f"{track.name}/index.m3u8"


def _naming(name: str, language: str) -> str:
    return f'NAME="{name}"' + ("" if language == "und" else f',LANGUAGE="{language}"')


def _autoselect(tracks: Sequence[SoundPlan | TextPlan], number: int) -> str:
    """Tracks that a player may choose by itself must differ in language, or in being forced."""
    kinds = [(track.language, isinstance(track, TextPlan) and track.forced) for track in tracks]
    return "YES" if kinds.index(kinds[number]) == number else "NO"


def display_names(tracks: Sequence[SoundPlan | TextPlan]) -> list[str]:
    """Distinct names that are safe in a quoted string, which has no escapes, and in XML."""
    names: list[str] = []
    for number, track in enumerate(tracks, 1):
        label = "".join(char if char.isprintable() else " " for char in track.label)
        label = " ".join(label.replace('"', "'").replace("{$", "{ $").split())  # {$…} is an HLS variable
        name = label or (f"Track {number}" if track.language == "und" else track.language)
        while name in names:
            name = f"{name} ({number})"
        names.append(name)
    return names


def point_into(folder: str, master: str) -> str:
    master = re.sub(r'(?m),URI="(?=[^"]*"$)', f',URI="{folder}/', master)
    return re.sub(r"(?m)^(?=[^#\n])", f"{folder}/", master)
