"""Which part of the profile is encoded next: a quick proxy to review, the first rungs, or all of it."""

from rushes.model.asset import Stage
from rushes.model.job import Job
from rushes.model.profile import RungSpec, Video

_PROXY_SIZE = 360  # at most


def next_stage(job: Job) -> Stage:
    """Music is cheap, and beside a live revision nobody is waiting and most work is done already."""
    if not job.profile.video or job.live:
        return "full"
    if job.policy.review.when == "before" and not job.approval:
        return "proxy"
    return "first_rungs" if 0 < len(_first(job, job.profile.video)) < len(job.profile.video.rungs) else "full"


def staged(job: Job, stage: Stage) -> Job:
    """The edit stays whole, so an approval of the result covers it."""
    if stage == "full" or not (video := job.profile.video):
        return job
    if stage == "proxy":
        rung = RungSpec(size=min(_PROXY_SIZE, *(rung.size for rung in video.rungs)))
        video = video.replace(rungs=(rung,), preset="ultrafast", passthrough=False, scores=False, hls_segments="cmaf")
    else:
        video = video.replace(rungs=_first(job, video))
    return job.replace(profile=job.profile.replace(video=video))


def _first(job: Job, video: Video) -> tuple[RungSpec, ...]:
    return tuple(rung for rung in video.rungs if rung.size <= (job.policy.publish.first_rungs or 0))
