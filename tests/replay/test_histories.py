"""The recorded histories: that this code can carry each of them on, and that there are enough of them."""

import gzip
import json
import re
import socket
from importlib.metadata import version

import pytest

from rushes.model.state import AT_REST, State
from tests.replay.recording import HISTORIES
from tests.replay.scenarios import SCENARIOS
from tests.support.histories import texts
from workers.queues import WORKFLOWS
from workers.replay.histories import files_at, read_runs
from workers.replay.testing import assert_replays

FILES = files_at(HISTORIES)
AGAIN = "Add a scenario to tests/replay/scenarios.py, and run: make histories ARGS=NAME"


@pytest.fixture(scope="module")
def runs():
    return [run for file in FILES for run in read_runs(file)]


@pytest.mark.filterwarnings("ignore:.*TMPRL1102")  # a run that was reset leaves its handlers unfinished
@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_this_code_can_carry_it_on(file):
    """If it cannot, read docs/replay.md before recording anew."""
    assert_replays(file)


def test_every_scenario_has_been_recorded_for_this_version():
    assert [name for name in SCENARIOS if not (HISTORIES / version("rushes") / f"{name}.json.gz").exists()] == []


def test_every_workflow_has_a_history(runs):
    recorded = {run.events[0].workflow_execution_started_event_attributes.workflow_type.name for run in runs}
    assert {getattr(each, "__temporal_workflow_definition").name for each in WORKFLOWS} - recorded == set(), AGAIN


def test_every_ending_and_every_long_wait_has_a_history(runs):
    def last_stage(run):
        fields = (e.upsert_workflow_search_attributes_event_attributes.search_attributes for e in run.events)
        first = run.events[0].workflow_execution_started_event_attributes.search_attributes
        stages = [each.indexed_fields["Stage"].data for each in (first, *fields) if "Stage" in each.indexed_fields]
        return json.loads(stages[-1]) if stages else None

    def ending(run):
        kind = run.events[-1].WhichOneof("attributes")
        found = re.fullmatch(
            r"workflow_execution_(completed|failed|terminated|continued_as_new)_event_attributes", kind
        )
        return found and found[1]

    assert {ending(run) for run in runs} == {None, "completed", "failed", "terminated", "continued_as_new"}
    assert {last_stage(run) for run in runs if ending(run)} >= AT_REST
    waits = {State.UPLOADING, State.INGESTING, State.IN_REVIEW, State.PUBLISHING, State.SUSPENDED}
    assert {last_stage(run) for run in runs if not ending(run)} >= waits


def test_they_are_small_and_name_no_machine():
    machine = rf"/(tmp|home|root|usr|var|Users|work)/|site-packages|\d+@\w|\b{re.escape(socket.gethostname())}\b"
    for file in FILES:
        assert file.stat().st_size < 50_000
        found = [text for text in texts(json.loads(gzip.decompress(file.read_bytes()))) if re.search(machine, text)]
        assert found == [], file.name
