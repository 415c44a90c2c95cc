"""The tasks that a plan calls for."""

from itertools import takewhile

from rushes.media.recipes import recipe, work_out
from rushes.media.tiling import longest_chunk
from rushes.model.plan import Chunk, Plan, VideoPlan
from rushes.model.profile import Preset
from rushes.model.work import SMALL, TINY, Group, Kind, Outline, Series

_CHEAP = (Group(weight=TINY),)


def encode_series(plan: Plan) -> tuple[Series, ...]:
    """The tasks that read the source."""
    if not plan.video:
        label = "+".join(f"{kbps}k" for kbps in plan.profile.music.bitrates)
        return (Series(kind=Kind.MUSIC, count=len(plan.sounds), groups=(Group(label=label),), share=1),)
    assert plan.profile.video
    pieces = len(plan.sounds) * (len(plan.pieces) - 1)
    sound = 0.05 if pieces else 0
    return (
        Series(kind=Kind.SOUND, count=pieces, groups=_CHEAP, share=sound),
        Series(kind=Kind.TEXT, count=bool(plan.texts and plan.whole), groups=_CHEAP),
        _chunk_series(plan.video, plan.profile.video.preset).replace(share=0.97 - sound),
    )


def _chunk_series(video: VideoPlan, preset: Preset) -> Series:
    found = [_group(video, chunk, preset) for chunk in video.chunks]
    groups = tuple(dict.fromkeys(found))
    members = tuple(map(groups.index, found)) if len(groups) > 1 else ()
    return Series(kind=Kind.CHUNK, count=len(found), groups=groups, members=members)


def _group(video: VideoPlan, chunk: Chunk, preset: Preset) -> Group:
    rungs, frames = video.rungs_of(chunk), video.boundaries[chunk.last] - video.boundaries[chunk.first]
    in_a_full_one = longest_chunk(video.picture, rungs, video.rate, preset) * video.rate / frames
    return Group(
        label="+".join(rung.name for rung in rungs),
        priority=min((rung.priority for rung in rungs if rung.priority), default=None),
        weight=max(weight for weight in (1, SMALL, TINY) if weight < 2 * in_a_full_one or weight == 1),
        build=rungs[0].build,
    )


def finish_series(plan: Plan) -> tuple[Series, ...]:
    """The tasks that read finished segments."""
    if not (plan.video and plan.profile.video and plan.whole):
        return ()
    ts = len(plan.video.rungs) + max(0, len(plan.sounds) - 1) if plan.profile.video.hls_segments == "ts" else 0
    return Series(kind=Kind.FINISH, count=1, groups=_CHEAP, share=0.03), Series(kind=Kind.TS, count=ts)


def with_recipes(plan: Plan) -> Plan:
    """Those that it has, of chunks that it took over, stay."""
    recipes = {}
    for series in (*encode_series(plan), *finish_series(plan)):
        kept = plan.recipes.get(series.kind, ())
        recipes[series.kind.value] = (*kept, *(work_out(plan, series.kind, n) for n in range(len(kept), series.count)))
    return plan.replace(recipes=recipes)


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
        build=plan.build,
        on_gpu=bool(plan.video and plan.video.device != "cpu"),
    )
