"""Speech to captions with Whisper. They are a private draft: only a new revision, and its review, can publish them."""

import html
import os
import textwrap
import wave
import zlib
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
lazy import numpy
lazy import torch
lazy from transformers import WhisperForConditionalGeneration, WhisperProcessor

from rushes.flows.functions import Code, Context, RushesError, Sound, function
from rushes.media.subtitles import Cue, write_vtt
from rushes.model.base import Model

_RATE = 16_000
_WINDOW = 30 * _RATE  # all that Whisper hears at once
_STEP = _RATE // 10
_AUDIBLE = 0.003  # RMS, some -50 dB. Whisper invents words for silence.
_REPETITIVE = 2.4
_SLOWEST = 8  # letters a second
_LINE, _LINES = 42, 2  # of a caption


class Transcript(Model):
    language: str | None = None
    cues: int = 0
    text: str = ""
    file: str | None = None


@function(sound=Sound(rate=_RATE))
def transcribe(context: Context, language: Annotated[str | None, Field(pattern="^[a-z]{2,3}$")] = None) -> Transcript:
    """Turn speech into draft captions, with Whisper."""
    cues: list[Cue] = []
    for offset, samples in _windows(context.sound) if context.sound else ():
        spoken, segments = _whisper().hear(samples, language)
        language = language or (spoken if segments else None)
        length = len(samples) / _RATE
        for start, end, text in segments:
            cues += _as_cues(offset + min(start, length), offset + min(end, length), text)
    if not cues:
        return Transcript()
    texts = [html.unescape(cue.text).replace("\n", " ") for cue in cues]
    for cue, text in zip(cues, texts, strict=True):
        context.note("speech", text, round(float(cue.start), 3), round(float(cue.end), 3))
    (context.folder / (name := f"captions.{language}.vtt")).write_text(write_vtt(cues))
    return Transcript(language=language, cues=len(cues), text=" ".join(texts), file=name)


def _windows(path: Path) -> Iterator[tuple[float, Any]]:
    """Each starts with a sound, and ends at the quietest moment of its last third, which is seldom inside a word."""
    with wave.open(str(path)) as sound:
        position = 0
        while position + _STEP <= sound.getnframes():
            sound.setpos(position)
            samples = numpy.frombuffer(sound.readframes(_WINDOW), "<i2").astype("float32") / 2**15
            steps = samples[: len(samples) // _STEP * _STEP].reshape(-1, _STEP)
            levels = numpy.sqrt((steps**2).mean(axis=1))
            heard = numpy.flatnonzero(levels > _AUDIBLE)
            if not len(heard) or heard[0] > 3:  # three steps keep a soft first sound
                position += (int(heard[0]) - 3 if len(heard) else len(levels)) * _STEP
                continue
            late = 2 * len(levels) // 3
            end = late + int(levels[late:].argmin()) if len(samples) == _WINDOW else len(levels)
            yield position / _RATE, samples[: min(end, int(heard[heard < end][-1]) + 4) * _STEP]
            position += end * _STEP


def _as_cues(start: float, end: float, text: str) -> list[Cue]:
    """A long segment is shared out by its letters."""
    start = max(start, end - 2 - len(text) / _SLOWEST)  # Whisper counts the music before a sentence as part of it
    lines, cues = textwrap.wrap(text.strip(), _LINE) if end > start else [], []
    letters, time = sum(map(len, lines)), Fraction(start)
    for first in range(0, len(lines), _LINES):
        own = lines[first : first + _LINES]
        until = time + Fraction(end - start) * sum(map(len, own)) / letters
        cues.append(Cue(time, until, html.escape("\n".join(own), quote=False)))
        time = until
    return cues


class _Whisper:
    def __init__(self, name: str) -> None:
        device, kind = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
        self._processor = WhisperProcessor.from_pretrained(name)
        self._model = WhisperForConditionalGeneration.from_pretrained(name, dtype=kind).to(device)
        # A model for English alone has none.
        tokens = getattr(self._model.generation_config, "lang_to_id", None) or {}
        self._languages: dict[int, str] = {number: token.strip("<|>") for token, number in tokens.items()}
        print(f"{name} on {device}")

    def hear(self, samples: Any, language: str | None) -> tuple[str, list[tuple[float, float, str]]]:
        if language and language not in (self._languages.values() or ["en"]):
            raise RushesError(Code.BAD_INPUT, f"input.language: the model does not know {language!r}.")
        heard = self._processor(samples, sampling_rate=_RATE, return_tensors="pt", return_attention_mask=True)
        heard = heard.to(self._model.device, self._model.dtype)
        if self._languages and not language:
            language = self._languages[int(self._model.detect_language(heard.input_features)[0])]
        result = self._model.generate(
            **heard,
            **({"language": language, "task": "transcribe"} if self._languages else {}),
            return_timestamps=True,
            return_segments=True,
            max_new_tokens=224,  # as in Whisper's own decoder
            # Skip what is no speech, and try again what repeats itself.
            no_speech_threshold=0.6,
            logprob_threshold=-1.0,
            compression_ratio_threshold=1.35,
            temperature=(0.0, 0.4, 0.8),
        )
        segments = [
            (float(each["start"]), float(each["end"]), self._processor.decode(each["tokens"], skip_special_tokens=True))
            for each in result["segments"][0]
        ]
        # Music and noise can send it round in circles at every temperature. The paper's test for that is on the text.
        text = "".join(segment[2] for segment in segments).encode()
        if len(text) > _REPETITIVE * len(zlib.compress(text)):
            segments = []
        return language or "en", [segment for segment in segments if any(map(str.isalnum, segment[2]))]


@cache
def _whisper() -> _Whisper:
    return _Whisper(os.environ["MODEL"])
