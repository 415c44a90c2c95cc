"""SRT and WebVTT in, WebVTT out.

The two share one grammar of cues. It is read here because the subtitle libraries take "a < b > c" for markup,
and drop WebVTT's cue settings.
"""

import html
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from rushes.model.errors import Code, RushesError

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,3}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(\s.*)?")
_SETTING = re.compile(r"(?:vertical|line|position|size|align):[\w.,%-]+")
_KEPT_TAG = re.compile(r"(</?[biu]>)", re.IGNORECASE)
_SRT_STYLING = re.compile(r"</?font\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_STYLING = re.compile(r"</?(?:c|v|lang|ruby|rt)(?:[.\s][^<>]*)?>|<[\d:.]+>")


class Cue(NamedTuple):
    start: Fraction
    end: Fraction
    text: str  # as WebVTT writes it
    settings: str = ""


def read_cues(text: str) -> list[Cue]:
    lines = text.removeprefix("\ufeff").splitlines()
    vtt = bool(lines) and lines[0].startswith("WEBVTT")
    timings = {number: match for number, line in enumerate(lines) if (match := _TIMING.fullmatch(line))}
    for number, line in enumerate(lines):
        opens_cue = not number or not (before := lines[number - 1].strip()) or before.isdigit()
        if opens_cue and number not in timings and re.match(r"\s*-?\d+:\d.*-+ ?>", line):
            raise RushesError(Code.BAD_SUBTITLES, f"Line {number + 1} is not a valid time range: {line[:60]!r}.")
    cues, starts = [], [*timings, len(lines)]
    for (number, timing), following in zip(timings.items(), starts[1:], strict=True):
        body = [line.strip() for line in lines[number + 1 : following]]
        if vtt:  # a blank line ends the cue; notes and the next cue's name come after it
            body = body[: [*body, ""].index("")]
        elif following < len(lines) and body and body[-1].lstrip("\ufeff").isdigit():
            body.pop()  # the next cue's number
        start, end = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:8])
        if (words := _as_vtt("\n".join(body), vtt)) and start < end:
            cues.append(Cue(start, end, words, " ".join(_SETTING.findall(timing[9] or ""))))
    return sorted(cues, key=lambda cue: cue.start)


def _seconds(hours: str | None, minutes: str, seconds: str, decimals: str | None) -> Fraction:
    return int(hours or 0) * 3600 + int(minutes) * 60 + Fraction(f"{seconds}.{decimals or 0}")


def _as_vtt(text: str, vtt: bool) -> str:
    """Bold, italics and underlining stay markup. Everything else is text."""
    pieces = _KEPT_TAG.split((_VTT_STYLING if vtt else _SRT_STYLING).sub("", text))
    pieces[::2] = [html.escape(html.unescape(p) if vtt else p, quote=False) for p in pieces[::2]]
    pieces[1::2] = [tag.lower() for tag in pieces[1::2]]
    return "\n".join(line for line in "".join(pieces).splitlines() if line.strip())


def write_vtt(cues: Iterable[Cue]) -> str:
    blocks = (f"{_clock(c.start)} --> {_clock(c.end)} {c.settings}".rstrip() + f"\n{c.text}\n" for c in cues)
    return "\n".join(["WEBVTT\n", *blocks])


def _clock(time: Fraction) -> str:
    seconds, millis = divmod(round(time * 1000), 1000)
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}.{millis:03d}"
