"""Putting a plan's subtitle tracks on the output's clock."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

import ffmpeg

from rushes.media.inputs import guards
from rushes.media.reader import Readable
from rushes.media.runner import Runner
from rushes.media.subtitles import Cue, read_cues, write_vtt
from rushes.model.plan import Plan
from rushes.model.revision import Product

TS_START = 1  # seconds; MPEG-TS has no negative time for the frames that are decoded ahead


def text_file(index: int, ts: bool = False) -> str:
    return f"subtitles/{index + 1}{'.ts' * ts}.vtt"


async def convert_texts(runner: Runner, plan: Plan, source: Readable, captions: Mapping[str, str]) -> Product:
    """`captions` holds the text of the files that came with the source, by their hashes."""
    if embedded := {index: text for index, text in enumerate(plan.texts) if text.selector}:
        async with runner.serve(source) as url:
            streams = ffmpeg.input(url, **guards(plan.container))
            outputs = (
                streams[text.selector].output(f"{index}.srt", c="copy" if text.verbatim else "srt")
                for index, text in embedded.items()
            )
            await runner.run(["-copyts", *ffmpeg.merge_outputs(*outputs).get_args()])
    (runner.out / "subtitles").mkdir()
    trimmed = Fraction(str(plan.profile.trim.start))
    for index, text in enumerate(plan.texts):
        if text.caption:  # it was timed against the source as a player shows it
            cues = _placed(captions[text.caption.sha256], lambda time: time - trimmed, plan)
        else:
            words = (runner.folder / f"{index}.srt").read_text("utf-8", errors="replace")
            cues = _placed(words, plan.timeline.to_output, plan)
        document = write_vtt(cues)
        (runner.out / text_file(index)).write_text(document, "utf-8")
        if plan.profile.video and plan.profile.video.hls_segments == "ts":
            clock = f"WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:{TS_START * 90_000},LOCAL:00:00:00.000"
            (runner.out / text_file(index, ts=True)).write_text(document.replace("WEBVTT", clock, 1), "utf-8")
    return Product()


def _placed(text: str, to_output: Callable[[Fraction], Fraction], plan: Plan) -> Iterator[Cue]:
    for cue in read_cues(text):
        start = to_output(cue.start)
        end = min(start + cue.end - cue.start, plan.timeline.duration)
        if end > max(start, Fraction(0)):
            yield cue._replace(start=max(start, Fraction(0)), end=end)
