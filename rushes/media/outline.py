"""The tasks that a plan calls for."""

from itertools import takewhile

from rushes.media.recipes import recipe
from rushes.model.plan import Plan
from rushes.model.work import Kind, Outline, Series


def encode_series(plan: Plan) -> tuple[Series, ...]:
    """The tasks that read the source."""
    if not plan.video:
        label = "+".join(f"{kbps}k" for kbps in plan.profile.music.bitrates)
        return (Series(kind=Kind.MUSIC, count=len(plan.sounds), label=label, share=1),)
    pieces = len(plan.sounds) * (len(plan.pieces) - 1)
    sound = 0.05 if pieces else 0
    return (
        Series(kind=Kind.SOUND, count=pieces, share=sound),
        Series(kind=Kind.TEXT, count=bool(plan.texts and plan.whole)),
        Series(
            kind=Kind.CHUNK,
            count=len(plan.video.chunks),
            label="+".join(plan.facts.rungs),
            other_labels={n: "+".join(chunk.only) for n, chunk in enumerate(plan.video.chunks) if chunk.only},
            share=0.97 - sound,
        ),
    )


def finish_series(plan: Plan) -> tuple[Series, ...]:
    """The tasks that read finished segments."""
    if not (plan.video and plan.profile.video and plan.whole):
        return ()
    ts = len(plan.video.rungs) + max(0, len(plan.sounds) - 1) if plan.profile.video.hls_segments == "ts" else 0
    return (
        Series(kind=Kind.PICTURES, count=1, share=0.01),
        Series(kind=Kind.DOWNLOAD, count=1, share=0.02),
        Series(kind=Kind.TS, count=ts),
    )


def outline(plan: Plan, slots: int, started: Plan | None = None) -> Outline:
    """`started` is an earlier plan whose tasks are under way or done."""
    counts = {series.kind: series.count for series in encode_series(started)} if started else {}

    def begun(series: Series) -> int:
        def same(index: int) -> bool:
            return started is not None and recipe(started, series.kind, index) == recipe(plan, series.kind, index)

        return len(list(takewhile(same, range(min(series.count, counts.get(series.kind, 0))))))

    return Outline(
        plan=plan.fingerprint(),
        encode=tuple(series.replace(begun=begun(series)) for series in encode_series(plan)),
        finish=finish_series(plan),
        facts=plan.facts,
        slots=slots,
        on_gpu=bool(plan.video and plan.video.device != "cpu"),
    )
