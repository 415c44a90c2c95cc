"""Replaying runs, and finding where one of them and the code part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile

from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion
from temporalio.client import WorkflowHistory
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import Replayer, WorkflowInstance, WorkflowInstanceDetails
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from rushes.model.base import Model
from rushes.payloads import CONVERTER
from workers.queues import RUNNER, WORKFLOWS
from workers.replay import wording


class Parting(Model):
    event: int
    cause: str
    detail: str  # Temporal's own words


class Replayed(Model):
    workflow: str
    workflow_id: str
    run_id: str
    events: int
    parting: Parting | None = None

    def __str__(self) -> str:
        run = f"{self.workflow} {self.workflow_id}, run {self.run_id}"
        if not self.parting:
            return f"{run}: all {self.events} events fit this code."
        return f"{run}: parts from this code at event {self.parting.event} of {self.events}. {self.parting.cause}"


@dataclass
class _Turn:
    """What the code did in the latest workflow task."""

    event: int = 1  # at which that task started
    did: list[str] = field(default_factory=list)
    error: str | None = None

    def note(self, activation: WorkflowActivation, completion: WorkflowActivationCompletion) -> None:
        if any(job.HasField("remove_from_cache") for job in activation.jobs):
            return
        if activation.history_length != self.event:
            self.event, self.did = activation.history_length, []
        self.did += map(wording.of_command, completion.successful.commands)
        if completion.HasField("failed"):
            failure = completion.failed.failure
            said = []
            while failure.message:
                said.append(": ".join(filter(None, [failure.application_failure_info.type, failure.message])))
                failure = failure.cause
            place = re.findall(r'File ".*?(workflows/.*)", line (\d+)', completion.failed.failure.stack_trace)
            self.error = " ".join("; ".join(said).split())[:500] + "".join(f" ({f}:{n})" for f, n in place[-1:])


@dataclass(frozen=True)
class _Watched(SandboxedWorkflowRunner):
    """Temporal says that the two differ, but often neither where nor what the code did."""

    turns: list[_Turn] = field(default_factory=list)

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = super().create_instance(det)
        activate = instance.activate

        def watched(act: WorkflowActivation) -> WorkflowActivationCompletion:
            self.turns[-1].note(act, completion := activate(act))
            return completion

        instance.activate = watched  # type: ignore[method-assign]
        return instance


@cache
def _quiet() -> Runtime:
    return Runtime(telemetry=TelemetryConfig(logging=None))


async def replay(runs: Sequence[WorkflowHistory], workflows: Sequence[type] = WORKFLOWS) -> list[Replayed]:
    """It runs no activity, and needs no server."""
    runner = _Watched(restrictions=RUNNER.restrictions)
    replayer = Replayer(
        workflows=workflows,
        workflow_runner=runner,
        data_converter=CONVERTER,
        runtime=_quiet(),
        build_id="replay",  # by default it hashes every loaded module
        debug_mode=True,  # a slow machine is no deadlock, and a breakpoint can be used
    )

    results = []
    for run in runs:
        runner.turns.append(turn := _Turn())
        failure = None
        if any(map(_starts_task, run.events)):  # the replayer waits for ever on a run that no worker has begun
            # One at a time: a run that was reset has the id of the one before, and would be taken for it.
            failure = (await replayer.replay_workflow(run, raise_on_replay_failure=False)).replay_failure
        workflow = run.events[0].workflow_execution_started_event_attributes.workflow_type.name
        resets = [event.workflow_task_failed_event_attributes.new_run_id for event in run.events]
        names = {
            "workflow": workflow,
            "workflow_id": run.workflow_id,
            "run_id": [run.run_id, *filter(None, resets)][-1],
        }
        parting = _parting(run, turn, str(failure)) if failure else None
        results.append(Replayed(**names, events=len(run.events), parting=parting))
    return results


def _parting(run: WorkflowHistory, turn: _Turn, detail: str) -> Parting:
    if "is not registered" in detail:
        return Parting(event=1, cause="The code has no workflow of this name.", detail=detail)
    if turn.error:
        return Parting(event=turn.event, cause=f"The code now raises {turn.error}", detail=detail)
    following = takewhile(lambda event: not _starts_task(event), run.events[turn.event :])
    recorded = [(event.event_id, words) for event in following if (words := wording.of_event(event))]
    stated = re.search(r"HistoryEvent\(id: (\d+)", detail)
    did, at = list(turn.did), turn.event
    for at, words in recorded:
        if (stated and at == int(stated[1])) or words not in did:
            break
        did.remove(words)
    was = next((words for event, words in recorded if event == at), "wait")
    cause = f"The run's next step was to {was}. The code would now {', then '.join(did[:3]) or 'wait'}."
    return Parting(event=at, cause=cause, detail=detail)


def _starts_task(event: HistoryEvent) -> bool:
    return event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_STARTED
