"""Which rungs are encoded together. Rungs of one priority share a decode, and rungs that are made already are kept."""

from rushes.media.recipes import work_out
from rushes.model.plan import Chunk, Plan, VideoPlan
from rushes.model.profile import Profile
from rushes.model.work import Kind


def arranged(plan: Plan, build: str, earlier: Plan | None) -> Plan:
    """`build` is for new rungs. The `earlier` plan's chunks are taken over if this one has all its rungs, unchanged."""
    if not (plan.video and plan.profile.video):
        return plan
    video = plan.video.replace(rungs=tuple(rung.replace(build=build) for rung in plan.video.rungs))
    plan = plan.replace(video=video)
    if plan.profile.video and plan.profile.video.scores:  # a score compares the rungs of one chunk
        return plan
    if earlier and (extended := _extended(plan, earlier)):
        return extended
    return plan.replace(video=video.replace(chunks=_by_priority(video, set())))


def only_rungs_differ(one: Profile, other: Profile) -> bool:
    rungs = {"video": {"rungs"}}
    return one.model_dump(include={"video", "trim", "watermark"}, exclude=rungs) == other.model_dump(
        include={"video", "trim", "watermark"}, exclude=rungs
    )


def _extended(plan: Plan, earlier: Plan) -> Plan | None:
    video, made = plan.video, earlier.video
    if not (video and made and plan.whole and earlier.whole and video.boundaries == made.boundaries):
        return None
    builds = {rung.name: rung.build for rung in made.rungs}
    rungs = tuple(rung.replace(build=builds.get(rung.name, rung.build)) for rung in video.rungs)
    names = tuple(builds) if len(builds) < len(rungs) else ()
    kept = tuple(chunk.replace(only=chunk.only or names) for chunk in made.chunks)
    chunks = (*kept, *_by_priority(video, set(builds)))
    video = video.replace(
        rungs=rungs, chunks=chunks, first_ladder=made.storyboard_ladder if names else made.first_ladder
    )
    plan = plan.replace(video=video, recipes={Kind.CHUNK.value: earlier.recipes[Kind.CHUNK]})
    # Chunks of one group differ only in their range, so the first chunk of each speaks for it.
    firsts = {chunk.only: index for index, chunk in reversed(list(enumerate(kept)))}.values()
    same = all(work_out(plan, Kind.CHUNK, index) == work_out(earlier, Kind.CHUNK, index) for index in firsts)
    return plan if same and set(builds) <= {rung.name for rung in rungs} else None


def _by_priority(video: VideoPlan, without: set[str]) -> tuple[Chunk, ...]:
    """The group with the lowest rung comes first, since the reviewer's preview is made of that."""
    chunks = []
    for chunk in video.chunks:
        rungs = [rung for rung in video.rungs_of(chunk) if rung.name not in without]
        for priority in dict.fromkeys(rung.priority for rung in reversed(rungs)):
            names = tuple(rung.name for rung in rungs if rung.priority == priority)
            chunks.append(chunk.replace(only=names if len(names) < len(video.rungs) else ()))
    return tuple(chunks)
