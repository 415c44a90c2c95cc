"""Running one activity of a history again, here, from the input that was recorded."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, get_type_hints

from temporalio.api.history.v1 import ActivityTaskScheduledEventAttributes
from temporalio.client import WorkflowHistory
from temporalio.testing import ActivityEnvironment

from activities.ingest import IngestActivities
from activities.plan import PlanActivities
from activities.publish import PublishActivities
from activities.revision import RevisionActivities
from activities.transcode import TranscodeActivities
from activities.workshop import Workshop
from rushes.model.errors import Code, RushesError
from rushes.model.work import Task
from rushes.payloads import CONVERTER
from rushes.settings import Settings
from rushes.storage.stores import Stores
from workers import toolchain
from workers.queues import activities_of
from workers.replay import wording
from workers.roles import opened
from workers.scratch import scratch_folder


def find_activity(runs: Sequence[WorkflowHistory], wanted: str | None) -> ActivityTaskScheduledEventAttributes:
    """The last that failed, or the last with the wanted name or summary."""
    found = []
    for run in runs:
        for event in run.events:
            scheduled = event.activity_task_scheduled_event_attributes
            failed = (
                event.activity_task_failed_event_attributes.scheduled_event_id
                or event.activity_task_timed_out_event_attributes.scheduled_event_id
            )
            if failed and not wanted:
                found.append((event, run.events[failed - 1].activity_task_scheduled_event_attributes))
            elif (name := scheduled.activity_type.name) and wanted in (name, wording.summary_of(event)):
                found.append((event, scheduled))
    if not found:
        which = f"is named {wanted!r}" if wanted else "has failed. Name one that is still being tried"
        raise RushesError(Code.NOT_FOUND, f"No activity in this history {which}.")
    return max(found, key=lambda each: each[0].event_time.ToNanoseconds())[1]


async def run_activity(scheduled: ActivityTaskScheduledEventAttributes, settings: Settings) -> Any:
    """Its result, or its error as it was raised."""
    name = scheduled.activity_type.name
    ffmpeg = await toolchain.find(toolchain.FFMPEG, settings.ffmpeg)
    async with opened(settings, with_catalog=False) as (stores, _):
        with scratch_folder(settings.scratch_root) as scratch:
            known = _activities(settings, stores, Workshop(stores, ffmpeg, scratch, 1, build=_build(scheduled)))
            if not (method := known.get(name)):
                message = f"The activity {name} needs more than a store. These do not: {', '.join(sorted(known))}."
                raise RushesError(Code.INVALID_REQUEST, message)
            hints = get_type_hints(method)
            kinds = [hints[parameter] for parameter in inspect.signature(method).parameters]
            arguments = await CONVERTER.decode(scheduled.input.payloads, kinds)
            return await ActivityEnvironment().run(method, *arguments)


def _build(scheduled: ActivityTaskScheduledEventAttributes) -> str:
    """An encode refuses other builds than its plan's, but what is made here is thrown away."""
    if scheduled.activity_type.name != TranscodeActivities.encode.__name__:
        return ""
    return Task.model_validate_json(scheduled.input.payloads[0].data).work.build


def _activities(settings: Settings, stores: Stores, shop: Workshop) -> dict[str, Callable[..., Any]]:
    io = IngestActivities(settings, stores), RevisionActivities(stores), PublishActivities(settings, stores)
    return {each.__name__: each for each in activities_of(*io, PlanActivities(shop), TranscodeActivities(shop))}
