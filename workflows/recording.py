"""Filling the source from a live stream. `Intake.uploaded` says that the recording is over."""

from contextlib import suppress

from temporalio import workflow

from activities.recording import RecordingActivities
from rushes.model.names import FETCH_QUEUE
from rushes.model.recording import Recorded
from rushes.model.state import AT_REST, State
from rushes.tasks import together
from workflows.record import Record, event
from workflows.steps import step

# The stream does not wait, and a day of it can see many workers come and go.
_ATTEMPTS, _BACKOFF_SECONDS = 200, 0.05


class _Over(Exception):
    pass


async def record_stream(record: Record) -> None:
    if record.asset.intake.size is not None:  # it has been summed up
        return
    recorded: Recorded | None = None

    async def run() -> None:
        nonlocal recorded
        recorded = await step(
            RecordingActivities.record,
            record.asset.id,
            record.asset.intake,
            policy=record.job.policy.replace(attempts=_ATTEMPTS, backoff_seconds=_BACKOFF_SECONDS),
            queue=FETCH_QUEUE,
            summary="sum up the recording" if record.asset.intake.uploaded else "record",
            hours=14 * 24,
        )

    async def watch() -> None:
        await workflow.wait_condition(lambda: bool(recorded) or record.asset.intake.uploaded)
        raise _Over

    if not record.asset.intake.uploaded:
        with suppress(_Over):
            await together(run(), watch())
    if not recorded:
        await run()
    assert recorded
    intake = record.asset.intake.replace(uploaded=True, size=recorded.size)
    await record.change(event("recorded", **recorded.model_dump()), intake=intake)


async def stop_recording(record: Record, actor: str) -> bool:
    """A suspended recording goes on with what it has. Returns whether the asset is a recording that is over."""
    await record.ready()
    asset = record.asset
    if asset.intake.recording and not asset.intake.uploaded and asset.state not in AT_REST:
        await record.enter(State.INGESTING, event("stop", actor), intake=asset.intake.replace(uploaded=True))
    return bool(asset.intake.recording) and record.asset.intake.uploaded
