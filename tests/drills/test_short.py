"""A short drill, and then harm done to its outcome by hand: every check must be able to fail."""

import json
import subprocess
import time

import pytest

from rushes.model.asset import Event
from rushes.model.job import Save
from tests.drills import checks, faults
from tests.drills.drill import prepared
from tests.drills.site import SECRET

pytestmark = pytest.mark.timeout(500)
# Those whose recovery takes a few seconds at most.
QUICK = ["kill cpu", "kill gateway", "kill postgres", "freeze temporal", "kill ffmpeg", "cut s3", "refuse s3"]
QUICK += ["terminate run", "reset run", *faults.FAULTS.keys() & {"fill scratch"}]


@pytest.fixture(scope="module")
async def drill(tmp_path_factory):
    async with prepared(tmp_path_factory.mktemp("drill"), seed=1, assets=12) as drill:
        await drill.run(1, QUICK, wanted=len(QUICK), seconds=300)
        yield drill


async def test_nothing_is_lost_stuck_or_wrong(drill):
    assert await checks.verdict(drill) == []


async def test_every_check_can_fail(drill):
    site, story = drill.site, drill.stories[0]
    waiting = next(each for each in drill.stories if each.plot == "never_approved")
    drill.stories = [story, waiting]
    asset = (await site.catalog.assets.load(story.id)).asset

    rung = f"public/{asset.id}/{asset.live_revision}/90p"
    site.put(f"{rung}/2.m4s", site.get(f"{rung}/1.m4s"))
    site.put(f"public/{waiting.id}/poster.jpg", b"x")
    site.proxy.writes.append((0, f"/{site.bucket}/{rung}/1.m4s"))
    site.put(site.keys(f"private/assets/{asset.id}/source/1/parts/")[0], b"x")
    site.put(f"private/assets/{asset.id}/work/loser/1.m4s", b"x")
    site.s3.create_multipart_upload(Bucket=site.bucket, Key="private/begun")
    (stray := next(site.scratch.iterdir()) / "task").mkdir()
    decision = {"approved": True, "revision": asset.revision}
    events = [Event(at=asset.state_since, kind="decision", detail=decision)]
    events.append(Event(at=asset.state_since, kind="state", detail={"state": "published"}))
    twice = asset.replace(version=asset.version + 1, sequence=asset.sequence + 1)
    await site.catalog.assets.save(Save(asset=twice, events=events, follows=asset.version))
    await site.temporal.get_workflow_handle(waiting.id).signal("nonsense", SECRET)
    other = (await site.catalog.assets.load(waiting.id)).asset
    await site.catalog.assets.save(Save(asset=other.replace(version=other.version + 1), follows=other.version))
    waiting.ends = {"published"}
    drill.environments.add(frozenset({"AWS_SECRET_ACCESS_KEY"}))
    again = {"asset": asset.id, "activity": "encode", "task": "chunk-0", "pid": 0, "attempt": 9, "seconds": 2}
    for event, second in (("running", 1), ("done", 2)):
        at = time.strftime("%FT%TZ", time.gmtime(time.time() + second))
        site.workers[0].lines.append(again | {"event": event, "timestamp": at, "arguments": "-i file"})

    with subprocess.Popen(["sleep", "300"], cwd=stray) as process:
        try:
            found = await checks.findings(drill)
        finally:
            process.kill()
    assert set(found) == {check.__name__ for check in checks.CHECKS}
    told = json.dumps(found)
    assert "cannot be checked" not in told
    for words in (
        *("before it was approved", "poster.jpg is public", "published 2 times", "90p/index.m3u8 shows"),
        *("in the catalog, and", "still runs", "task is left", "private/begun", "had AWS_", "no allow-list"),
    ):
        assert words in told
