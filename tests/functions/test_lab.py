import json
import math
import re
from xml.etree import ElementTree

import pytest
from temporalio.api.enums.v1 import EventType

from rushes.flows.lab.curves import bd_rate, envelope
from rushes.model.errors import Code, RushesError
from tests.support import clips
from tests.support.manual import arguments, example
from tests.support.stack import program
from tests.support.tools import tool
from workers import toolchain
from workers.lab_run import Experiment, run_experiment


def test_bd_rate_is_the_mean_ratio_of_rates_over_the_common_qualities():
    base = [(100, 30), (200, 33), (400, 36), (800, 39)]
    assert bd_rate(base, [(rate * 0.8, quality) for rate, quality in base]) == pytest.approx(-20)
    assert bd_rate(base, [(rate, quality + 3) for rate, quality in base]) == pytest.approx(-50)
    assert bd_rate(base, [(100, 30), (1600, 39)]) == pytest.approx(100 * (math.sqrt(2) - 1))
    assert bd_rate(base, [(900, 40), (1000, 41)]) is bd_rate(base, [(300, 35)]) is None


def test_the_curve_has_every_point_that_no_other_rung_beats():
    small, large = [(100, 30), (200, 32), (500, 33), (600, 33)], [(150, 29), (300, 32.6), (1200, 37), (1300, 42)]
    assert envelope([small, large]) == [(100, 30), (200, 32), (300, 32.6), (1200, 37), (1300, 42)]


@pytest.fixture
def source(make):
    tags = ",setparams=colorspace=bt709:range=tv"  # so that no conversion lies between it and its rungs
    return make("<b>&.mp4", clips.pattern(seconds=2, more=tags), clips.X264, "-crf 10")


async def test_the_figures_are_those_of_a_real_encode_and_the_work_is_idle(stack, source, transcode, tmp_path):
    profile = {"video": {"rungs": [180, 90], "passthrough": False}}
    (tmp_path / "two.yaml").write_text(json.dumps(profile))
    settings = stack.settings.model_copy(update={"token": stack.token})
    report = await run_experiment(settings, Experiment.of(settings, [source], [str(tmp_path / "two.yaml")], 0.5, 1, []))
    [trial] = report.sources[0].trials
    made = await transcode(source, **profile, trim={"start": 0.5, "end": 1.5})
    for point in trial.points:
        size = sum(path.stat().st_size for path in (made / point.rung).glob("*.m4s"))
        graph = "[0]scale=320:180,settb=1/30,setpts=N[a];[1]trim=0.5:1.5,settb=1/30,setpts=N[b];[a][b]psnr"
        words = ["-i", made / point.rung / "index.m3u8", "-i", source, "-lavfi", graph, "-f", "null", "-"]
        said = await program("sh", "-c", '"$@" 2>&1', "-", tool(toolchain.FFMPEG), "-nostdin", *words)
        assert point.kbps == pytest.approx(size / 125, rel=0.03)
        assert point.psnr == pytest.approx(float(re.search(r"average:([\d.]+)", said)[1]), abs=0.2)
    assert trial.cpu_seconds > 0.005

    [run] = [run async for run in stack.client.runs(flow="lab")]
    history = await stack.temporal.get_workflow_handle(run.id).fetch_history()
    scheduled = [each for each in history.events if each.event_type == EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED]
    assert [each.activity_task_scheduled_event_attributes.priority.priority_key for each in scheduled] == [5, 5]

    (notes := tmp_path / "notes.mp4").write_text("not a film")
    with pytest.raises(RushesError, match=r"notes\.mp4 under fast") as caught:
        await run_experiment(settings, Experiment.of(settings, [notes], ["fast"], 0, 1, []))
    assert caught.value.code == Code.NOT_MEDIA
    assert await stack.service.stores.private.list("assets") == []
    assert [asset async for asset in stack.client.assets()] == []


def test_the_docs_command_needs_no_stack_and_tells_slow_presets_from_a_fast_one(rushes, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clips").mkdir()
    source.rename(tmp_path / "clips" / source.name)
    (tmp_path / "mine.yaml").write_text("video: {preset: slower}")
    report = rushes.json(*arguments(example("lab.md", "rushes lab")))
    base, efficient, slow = report["standings"]
    assert (base["profile"], base["bd_rate"], base["cpu_ratio"]) == ("default", {"psnr": 0, "ssim": 0}, 1)
    assert efficient["bd_rate"]["psnr"] < 0 and slow["bd_rate"]["psnr"] < -15 and slow["cpu_ratio"] > 1.5
    assert json.loads((tmp_path / "lab/report.json").read_text()) == report
    page = (tmp_path / "lab/report.html").read_text()
    assert "&lt;b&gt;&amp;.mp4" in page and f"{slow['bd_rate']['psnr']:+.1f}%" in page
    plots = list(map(ElementTree.fromstring, re.findall("<svg.*?</svg>", page)))
    assert [len(plot.findall(".//circle")) for plot in plots] == [3, 3, 12, 12]
