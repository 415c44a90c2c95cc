"""What each task's result depends on. Work is kept under that, so a new plan reuses what it does not change.

That is also what makes it safe to encode before the source is whole: the final plan is made from the whole
file, and an early result counts only if the final plan asks for the very same thing.

The planner writes the recipes into the plan, so that workers of another release look in the same places.
"""

from hashlib import sha256
from typing import Any

from rushes.media.sound import piece_of
from rushes.model.plan import Plan
from rushes.model.work import Kind

_GROWING = {"whole": True, "pieces": True, "texts": True, "sounds": True, "timeline": {"duration"}}
# Listed by what does not matter, so that a new field of the plan counts until someone says otherwise.
_IGNORED: dict[Kind, dict[str, Any]] = {
    Kind.CHUNK: {
        **_GROWING,
        "build": True,
        "video": {"last_frame", "boundaries", "chunks", "rungs", "first_ladder"},
        "profile": {"audio": True, "music": True, "video": {"rungs"}},
    },
    Kind.SOUND: {**_GROWING, "video": True, "profile": dict.fromkeys(("video", "watermark", "music"), True)},
    Kind.FINISH: {"texts": True},
    Kind.TS: {"texts": True},
}


def recipe(plan: Plan, kind: Kind, index: int) -> str:
    return plan.recipes[kind][index]


def work_out(plan: Plan, kind: Kind, index: int) -> str:
    ignored: dict[str, Any] = {
        "source_sha256": True,
        "facts": True,
        "notes": True,
        "recipes": True,
        **_IGNORED.get(kind, {}),
    }
    ignored["profile"] = {"reuse": True, "pool": True, **ignored.get("profile", {})}
    return sha256(f"{plan.model_dump_json(exclude=ignored)}{_own(plan, kind, index)}".encode()).hexdigest()[:16]


def _own(plan: Plan, kind: Kind, index: int) -> object:
    """Of the parts that grow with the source, what this task uses."""
    if kind == Kind.CHUNK:
        assert plan.video
        chunk = plan.video.chunks[index]
        edges = plan.video.boundaries[chunk.first : chunk.last + 1]
        rungs = [rung.replace(priority=None).to_json() for rung in plan.video.rungs_of(chunk)]
        top = plan.video.storyboard_ladder[0]
        thumbnails = plan.video.has_thumbnails(chunk) and (top.width, top.height)
        last = min(plan.video.last_frame, edges[-1] + int(plan.video.rate))
        return chunk.first, chunk.stillness, chunk.look_at, rungs, thumbnails, edges, last
    if kind == Kind.SOUND:
        piece = piece_of(plan, index)
        return piece, plan.sounds[piece.track].model_dump_json(exclude={"seconds"})
    return None
