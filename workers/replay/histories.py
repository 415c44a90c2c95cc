"""A workflow's runs and those of its children: from Temporal, to a file and back."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseError
from temporalio.client import Client, WorkflowHistory
from temporalio.service import RPCError, RPCStatusCode

from rushes.model.errors import Code, RushesError
from rushes.tasks import bounded


async def fetch_runs(client: Client, workflow_id: str) -> list[WorkflowHistory]:
    """All that Temporal still has, the earliest first, each followed by its children."""
    try:
        latest = await client.get_workflow_handle(workflow_id).describe()
        # The list can lag, but not for older runs.
        listed = client.list_workflows(f"WorkflowId = {json.dumps(workflow_id)}")
        starts = {run.run_id: run.start_time async for run in listed} | {latest.run_id: latest.start_time}
        seen: set[str] = set()
        runs = sorted(starts, key=lambda run_id: starts[run_id])
        return [history for run_id in runs for history in await _family(client, workflow_id, run_id, seen)]
    except RPCError as error:
        if error.status in (RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT):
            message = f"Temporal has no run of {workflow_id}. It forgets closed runs after its retention period."
            raise RushesError(Code.NOT_FOUND, message) from None
        raise RushesError(Code.UNAVAILABLE, f"Temporal did not take the request: {error.message}") from None


async def _family(client: Client, workflow_id: str, run_id: str, seen: set[str]) -> list[WorkflowHistory]:
    if not run_id or run_id in seen:  # a run that was reset shares children with the one before
        return []
    seen.add(run_id)
    try:
        history = await client.get_workflow_handle(workflow_id, run_id=run_id).fetch_history()
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:  # a child is forgotten before a parent that is still waiting
            return []
        raise
    children = (event.child_workflow_execution_started_event_attributes.workflow_execution for event in history.events)
    kin = [(child.workflow_id, child.run_id) for child in children if child.run_id]
    kin.append(
        (workflow_id, history.events[-1].workflow_execution_continued_as_new_event_attributes.new_execution_run_id)
    )
    families = await bounded(kin, 4, lambda run: _family(client, *run, seen))
    return [history, *(each for family in families for each in family)]


def as_document(runs: list[WorkflowHistory]) -> dict[str, Any]:
    """Each run is in Temporal's own form."""
    return {"runs": [{"workflowId": run.workflow_id, **run.to_json_dict()} for run in runs]}


def write_document(document: dict[str, Any], path: Path) -> None:
    text = json.dumps(document, indent=1).encode() + b"\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text, mtime=0) if path.suffix == ".gz" else text)
    except OSError as error:
        raise RushesError(Code.INVALID_REQUEST, f"{path}: {error.strerror}.") from None


def files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := sorted([*path.rglob("*.json"), *path.rglob("*.json.gz")])):
        raise RushesError(Code.INVALID_REQUEST, f"{path} holds no history.")
    return found


def read_runs(path: Path) -> list[WorkflowHistory]:
    """Of `rushes history`, Temporal UI or `temporal workflow show --output json`."""
    try:
        data = path.read_bytes()
        document = json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
        if runs := [_run(each) for each in document.get("runs", [document])]:
            return runs
        cause = "it has no runs"
    except OSError as error:
        raise RushesError(Code.INVALID_REQUEST, f"{path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        cause = "it is not text"
    except (ValueError, ParseError, EOFError, zlib.error) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
    except AttributeError, TypeError, LookupError:
        cause = "it has no list of events"
    raise RushesError(Code.INVALID_REQUEST, f"{path} is not a workflow's history: {cause}.")


def _run(document: dict[str, Any]) -> WorkflowHistory:
    events = WorkflowHistory.from_json("", {"events": document["events"]}).events
    started = events[0].workflow_execution_started_event_attributes
    if not started.original_execution_run_id or [event.event_id for event in events] != [*range(1, len(events) + 1)]:
        raise ValueError("its events are not whole, or not in order")
    return WorkflowHistory(document.get("workflowId") or started.workflow_id, events)
