"""What a run did and what the code does, in the same plain words."""

import json

from temporalio.api.history.v1 import HistoryEvent
from temporalio.bridge.proto.workflow_commands import WorkflowCommand

# By the kind of event, the kind of command that makes it, and the words for both.
_STEPS = {
    "activity_task_scheduled": ("schedule_activity", "start the activity"),
    "activity_task_cancel_requested": ("request_cancel_activity", "cancel an activity"),
    "timer_started": ("start_timer", "start a timer"),
    "timer_canceled": ("cancel_timer", "cancel a timer"),
    "start_child_workflow_execution_initiated": ("start_child_workflow_execution", "start the child workflow"),
    "request_cancel_external_workflow_execution_initiated": ("cancel_child_workflow_execution", "cancel a workflow"),
    "signal_external_workflow_execution_initiated": ("signal_external_workflow_execution", "signal a workflow"),
    "upsert_workflow_search_attributes": ("upsert_workflow_search_attributes", "set search attributes"),
    "workflow_properties_modified": ("modify_workflow_properties", "set the memo"),
    "workflow_execution_update_accepted": ("update_response", "answer an update"),
    "workflow_execution_update_completed": ("update_response", "answer an update"),
    "workflow_execution_completed": ("complete_workflow_execution", "finish"),
    "workflow_execution_failed": ("fail_workflow_execution", "fail"),
    "workflow_execution_canceled": ("cancel_workflow_execution", "end as cancelled"),
    "workflow_execution_continued_as_new": ("continue_as_new_workflow_execution", "continue as new"),
}
_LOCAL, _PATCH = "run the local activity", "take the patch"
_COMMANDS = dict(_STEPS.values()) | {"schedule_local_activity": _LOCAL, "set_patch_marker": _PATCH}


def of_event(event: HistoryEvent) -> str | None:
    """None for what happened to the run, as against what it did."""
    kind = (event.WhichOneof("attributes") or "").removesuffix("_event_attributes")
    if kind == "marker_recorded":
        details = event.marker_recorded_event_attributes.details
        if "patch-data" in details:
            return _phrase(_PATCH, json.loads(details["patch-data"].payloads[0].data)["id"])
        return _phrase(_LOCAL, json.loads(details["data"].payloads[0].data)["activity_type"])
    name = (
        event.activity_task_scheduled_event_attributes.activity_type.name
        or event.start_child_workflow_execution_initiated_event_attributes.workflow_type.name
    )
    return _phrase(_STEPS[kind][1], name, summary_of(event)) if kind in _STEPS else None


def of_command(command: WorkflowCommand) -> str:
    kind = command.WhichOneof("variant") or ""
    name = (
        command.schedule_activity.activity_type
        or command.schedule_local_activity.activity_type
        or command.start_child_workflow_execution.workflow_type
        or command.set_patch_marker.patch_id
    )
    summary = command.fail_workflow_execution.failure.message or summary_of(command)
    return _phrase(_COMMANDS.get(kind, kind.replace("_", " ")), name, summary)


def summary_of(step: HistoryEvent | WorkflowCommand) -> str:
    return str(json.loads(step.user_metadata.summary.data or '""'))


def _phrase(words: str, name: str, summary: str = "") -> str:
    return " ".join(filter(None, [words, name, summary and f"({summary})"]))
