"""What each kind of task depends on. Work is kept under that, so a new plan reuses what it does not change."""

from hashlib import sha256
from typing import Any

from rushes.model.plan import Plan
from rushes.model.work import Kind

_PICTURE = {"texts": True, "sounds": True, "profile": {"audio", "music"}}
# Listed by what does not matter, so that a new field of the plan counts until someone says otherwise.
_IGNORED: dict[Kind, dict[str, Any]] = {
    Kind.CHUNK: _PICTURE,
    Kind.PICTURES: _PICTURE,
    Kind.SOUND: {"texts": True, "video": {"rungs", "chunks"}, "profile": {"video", "watermark", "music"}},
    Kind.DOWNLOAD: {"texts": True},
    Kind.TS: {"texts": True},
}


def recipe(plan: Plan, kind: Kind) -> str:
    text = plan.model_dump_json(exclude={"facts": True, "notes": True, **_IGNORED.get(kind, {})})
    return sha256(text.encode()).hexdigest()[:16]
