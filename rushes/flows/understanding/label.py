"""Picture labels from the image classifier that the operator names."""

import os
from collections import Counter
from functools import cache
from itertools import chain
from typing import Annotated, Any

from pydantic import Field
lazy from transformers import pipeline

from rushes.flows.functions import Code, Context, Frames, RushesError, function
from rushes.model.base import Model

_BATCH = 8
_LABELS_A_FRAME = 5


class Labels(Model):
    labels: dict[str, float]  # for how many seconds each was seen, the longest first


@function(frames=Frames(every_seconds=1, size=360))
def label(
    context: Context,
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.5,
    every_seconds: Annotated[int, Field(ge=1)] = 1,
    warn: Annotated[tuple[str, ...], Field(description="Labels that are warnings to the reviewer.")] = (),
) -> Labels:
    """Label the picture, with the operator's image classifier."""
    if not context.frames:
        return Labels(labels={})
    assert context.asset and context.asset.facts
    known = _classifier().model.config.id2label.values()
    # A warning that can never come would pass for a clean result.
    if unknown := [name for name in warn if name not in known]:
        raise RushesError(Code.BAD_INPUT, f"input.warn: the model has no label {unknown[0]!r}.")
    frames, seconds = context.frames[::every_seconds], Counter[str]()
    results = _classifier()((str(frame.path) for frame in frames), batch_size=_BATCH, top_k=len(known))
    running: dict[str, tuple[float, float]] = {}  # by label: since when, and its best score
    times = [*(frame.time for frame in frames), max(context.asset.facts.seconds, frames[-1].time)]
    ranked: list[dict[str, Any]]
    for time, ranked in zip(times, chain(results, [[]]), strict=True):
        wanted = (each for rank, each in enumerate(ranked) if rank < _LABELS_A_FRAME or each["label"] in warn)
        now = {each["label"]: each["score"] for each in wanted if each["score"] >= threshold}
        for name in [name for name in running if name not in now]:
            start, score = running.pop(name)
            context.note("label", name, start, time, round(score, 3), "warning" if name in warn else "info")
            seconds[name] += round((time - start) * 1000)
        for name, score in now.items():
            start, best = running.get(name, (time, 0))
            running[name] = start, max(best, score)
    return Labels(labels={name: millis / 1000 for name, millis in seconds.most_common()})


@cache
def _classifier() -> Any:
    classifier = pipeline("image-classification", model=os.environ["MODEL"])  # on a GPU, if there is one
    print(f"{os.environ['MODEL']} on {classifier.device}")
    return classifier
