"""Which part of the profile is encoded next: a quick proxy to review, the first rungs, or all of it."""

from activities.fleet import FleetActivities
from rushes.model.asset import Stage
from rushes.model.job import Job
from rushes.model.names import IDLE_PRIORITY, Queue
from rushes.model.pools import pool_queue
from rushes.model.profile import RungSpec, Video
from workflows.record import Record, event
from workflows.steps import look

_PROXY_SIZE = 360  # at most
_KEPT_IN_PROXY = {"segment_seconds", "chunk_seconds", "crf", "max_fps", "deinterlace", "queue"}


async def next_stage(record: Record) -> tuple[Stage, Job]:
    """With the job cut down to it. The edit stays whole, so an approval of the result covers it."""
    job = record.job
    if not (video := job.profile.video):  # music is cheap
        return "full", job
    stage: Stage = "full"
    if job.live:  # nobody is waiting, and most work is done already
        video = _put_off(video) if job.live.stage == "first_rungs" else video
    elif job.policy.review.when == "before" and not job.approval:
        rung = RungSpec(size=min(_PROXY_SIZE, *(rung.size for rung in video.rungs)))
        kept = video.model_dump(include=_KEPT_IN_PROXY)
        video, stage = Video(rungs=(rung,), preset="ultrafast", passthrough=False, **kept), "proxy"
    elif (first := await _first_rungs(record, video)) != video.rungs:
        video, stage = video.replace(rungs=first), "first_rungs"
    return stage, job.replace(profile=job.profile.replace(video=video))


async def _first_rungs(record: Record, video: Video) -> tuple[RungSpec, ...]:
    job = record.job
    rungs = tuple(rung for rung in video.rungs if rung.size <= (job.policy.publish.first_rungs or 0)) or video.rungs
    needed = tuple(rung for rung in rungs if not rung.optional)
    if needed in (rungs, ()):
        return rungs
    queue = Queue.GPU.value if video.queue == "gpu" else pool_queue(job.profile.pool)
    waited = await look(FleetActivities.longest_wait, queue, record.asset.priority) or 0
    if waited < job.policy.overload_seconds:
        return rungs
    await record.change(event("rungs_put_off", queue=queue, waited_seconds=round(waited)))
    return needed


def _put_off(video: Video) -> Video:
    """Optional rungs that follow the others are idle work, so they wait for the load to pass."""
    rungs = (rung.replace(priority=IDLE_PRIORITY) if rung.optional else rung for rung in video.rungs)
    return video.replace(rungs=tuple(rungs))
