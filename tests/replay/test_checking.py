"""That the check can fail and says where, and the ways to it: the commands and the helpers."""

import gzip
import json
import re
import shutil
import sys

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory

from rushes.model.errors import RushesError
from tests.replay.recording import HISTORIES
from tests.support.command import invoke
from tests.support.manual import example
from tests.support.stack import program
from tests.support.tools import tool
from workers import toolchain
from workers.replay.checking import replay
from workers.replay.histories import read_runs
from workers.replay.testing import assert_replays, rerun
from workers.replay.wording import summary_of
from workflows.review import Review

WAITING = max(HISTORIES.glob("*/waiting_for_review.json.gz"))


async def cli(*words, status=0):
    return (await invoke(*words, status=status)).output


@pytest.fixture
def before_review(monkeypatch):
    """Changes the code, as a maintainer might."""
    original = Review.wait_for_decision

    def insert(step):
        async def changed(self, *arguments):
            await step()
            return await original(self, *arguments)

        monkeypatch.setattr(Review, "wait_for_decision", changed)

    return insert


async def nap():
    await workflow.sleep(1, summary="a nap")


async def test_a_new_step_before_a_waiting_review_is_found_and_named(before_review):
    before_review(nap)
    [run] = read_runs(WAITING)
    [result] = await replay([run])
    said = r"The run's next step was to run the local activity (\w+)\. The code would now start a timer \(a nap\)\."
    assert (
        re.fullmatch(said, result.parting.cause)[1].encode() in run.events[result.parting.event - 1].SerializeToString()
    )
    with pytest.raises(AssertionError, match=rf"Asset {run.workflow_id}, .* at event {result.parting.event} of"):
        assert_replays(WAITING)
    assert "a nap" in await cli("replay", WAITING, status=1)


async def test_a_run_fits_wherever_its_export_caught_it():
    [run] = read_runs(WAITING)
    so_far = [WorkflowHistory(run.workflow_id, run.events[:count]) for count in (1, 2, 3)]
    assert [result.parting for result in await replay(so_far)] == [None] * 3


async def test_behind_a_patch_the_same_step_is_safe(before_review):
    async def patched():
        if workflow.patched("nap"):
            await nap()

    before_review(patched)
    assert_replays(WAITING)


async def test_an_error_in_the_code_and_a_workflow_that_is_gone_are_named(before_review):
    before_review(lambda: {}["new field"])
    [result] = await replay(read_runs(WAITING))
    assert re.fullmatch(r"The code now raises KeyError: 'new field' \(workflows/.*py:\d+\)", result.parting.cause)

    [result] = await replay(read_runs(WAITING), [Other])
    assert (result.parting.event, result.parting.cause) == (1, "The code has no workflow of this name.")


@workflow.defn
class Other:
    @workflow.run
    async def run(self) -> None:
        pass


@pytest.mark.parametrize(
    "data", [b"", b"[]", b"{}", b'{"runs": []}', b'{"events": [{}]}', b"\x1f\x8b", b'{"events": 1}']
)
async def test_a_file_that_is_no_history_is_a_usage_error(tmp_path, data):
    (tmp_path / "a.json").write_bytes(data)
    assert "a.json is not a workflow's history" in await cli("replay", tmp_path, status=2)


async def test_a_file_as_a_shell_on_windows_saves_it(tmp_path):
    text = gzip.decompress(WAITING.read_bytes()).decode().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / f"{encoding}.json").write_bytes(text.encode(encoding))
    assert "2 of 2 runs fit" in await cli("replay", tmp_path)


async def test_a_failure_in_production_becomes_a_test(stack, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", stack.temporal_address)
    (cut := tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[:-2000])
    asset = await stack.settled(await stack.submit(cut))
    await stack.client.hold(asset.id)  # a second run
    folder = tmp_path / "histories"
    await cli("history", asset.id, "--out", folder / "cut-short.json.gz")
    shutil.copytree(stack.settings.home / "private" / "assets" / asset.id, tmp_path / "store" / "assets" / asset.id)

    assert len(json.loads(await cli("replay", asset.id, "--json"))["runs"]) >= 2
    assert "no run of nothing" in await cli("replay", "nothing", status=1)
    words = ("workflow", "show", "-w", asset.id, "--output", "json", "--address", stack.temporal_address)
    (folder / "from-temporal.json").write_text(await program(tool(toolchain.TEMPORAL), *words))

    (tmp_path / "test_example.py").write_text(example("replay.md", "def test_"))
    assert "2 passed" in await program(sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", cwd=tmp_path)


async def test_any_activity_can_be_run_again_by_its_summary(stack, clip, tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_ADDRESS", stack.temporal_address)
    asset = await stack.in_review(clip)
    (history := tmp_path / "history.json").write_text(await cli("history", asset.id))
    store = shutil.copytree(stack.settings.home / "private", tmp_path / "store")
    assert rerun(history, store, "checksum").sha256 == asset.source.sha256
    for made in store.glob(f"assets/{asset.id}/work/*/chunk-*"):
        shutil.rmtree(made)
    chunk = next(said for event in read_runs(history)[0].events if (said := summary_of(event)).startswith("chunk"))
    before = sorted(store.rglob("*"))
    assert rerun(history, store, chunk).seconds > 0
    assert sorted(store.rglob("*")) == before
    with pytest.raises(RushesError, match="No activity in this history has failed"):
        rerun(history, store)
