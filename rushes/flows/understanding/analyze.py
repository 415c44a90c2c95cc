from pydantic import Field

from rushes.flows.functions.host import Invocation
from rushes.media import detect
from rushes.model.base import Model, Strict
from rushes.model.function import Finding
from rushes.storage.footage import open_footage


class Thresholds(Strict):
    cut_threshold: float = Field(8, gt=0, le=100, description="Lower finds more shot changes.")
    black_seconds: float = Field(0.5, gt=0, le=3600)
    frozen_seconds: float = Field(2, ge=0.1, le=3600)
    silent_seconds: float = Field(2, ge=0.1, le=3600)
    silence_db: float = Field(-60, ge=-120, le=0)


class Analysis(Model):
    seconds: float
    shots: int
    black_seconds: float
    frozen_seconds: float
    silent_seconds: float


async def analyze(given: Thresholds, call: Invocation) -> tuple[Analysis, list[Finding]]:
    """Find shot changes, and black, frozen and silent stretches."""
    footage = await open_footage(call.runner, call.store, call.asset)
    seen, silent = detect.Seen([], [], []), []
    if footage.plan.video:
        seen = await detect.watch(footage, given.cut_threshold, given.black_seconds, given.frozen_seconds)
    if footage.plan.sounds:
        silent = await detect.listen(footage, given.silence_db, given.silent_seconds)
    findings = [
        Finding(kind="shot", message=f"Shot {number}", start=round(start, 3), end=round(end, 3))
        for number, (start, end) in enumerate(seen.shots, 1)
    ]
    faults = {"black": seen.black, "frozen": seen.frozen, "silent": silent}
    messages = {"black": "Black picture", "frozen": "Frozen picture", "silent": "Silence"}
    findings += [
        Finding(kind=kind, message=messages[kind], start=round(start, 3), end=round(end, 3), severity="warning")
        for kind, stretches in faults.items()
        for start, end in stretches
    ]
    totals = {f"{kind}_seconds": round(sum(each.seconds for each in found), 3) for kind, found in faults.items()}
    return Analysis(seconds=round(footage.seconds, 3), shots=len(seen.shots), **totals), findings
