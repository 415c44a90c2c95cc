"""One source under one profile, at one step of its quality scale."""

from pydantic import Field

from rushes.flows.functions.host import Invocation
from rushes.media.measure import Point, measure
from rushes.model.base import Model, Strict
from rushes.model.errors import Code, RushesError
from rushes.model.function import Finding
from rushes.model.profile import Profile
from rushes.storage.footage import plan_of
from rushes.storage.source import Source

SOURCE_PREFIX = "lab"


class Order(Strict):
    source: str = Field(pattern=f"^{SOURCE_PREFIX}[0-9a-f]{{32}}$")  # which is no asset's id
    title: str
    name: str  # of the profile
    profile: Profile
    crf_offset: float = Field(0, ge=-44, le=44)


class Trial(Model):
    title: str
    name: str
    crf_offset: float
    seconds: float
    cpu_seconds: float
    points: list[Point]  # a rung each, the largest first


async def lab_trial(given: Order, call: Invocation) -> tuple[Trial, list[Finding]]:
    """For the lab: encode a source's picture under a profile, and measure each rung."""
    stored = Source(call.store, given.source, 1)
    if not await stored.sealed():
        message = f"{given.title} is not in this worker's store. Has `rushes lab` the same RUSHES_PRIVATE_STORE?"
        raise RushesError(Code.BAD_INPUT, message)
    try:
        source = await stored.arrived()
        plan = await plan_of(call.runner, source, _shifted(given.profile, given.crf_offset))
        if not plan.video:
            raise RushesError(Code.PROFILE_MISMATCH, "There is no picture to measure.")
        points, cpu_seconds = await measure(call.runner, plan, source)
    except RushesError as error:
        raise RushesError(error.code, f"{given.title} under {given.name}: {error.message}", error.log) from None
    measured = {"seconds": float(plan.timeline.duration), "cpu_seconds": cpu_seconds, "points": points}
    return Trial.model_validate(dict(given) | measured), []


def _shifted(profile: Profile, offset: float) -> Profile:
    if not (video := profile.video):
        return profile

    def moved(crf: float) -> float:
        return min(45, max(1, crf + offset))

    rungs = tuple(rung.replace(crf=rung.crf and moved(rung.crf)) for rung in video.rungs)
    return profile.replace(video=video.replace(rungs=rungs, crf=moved(video.crf), scores=False), watermark=None)
