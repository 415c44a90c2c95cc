"""The control plane alone: NOTHING IS ENCODED. The encode activity is a sleep, and the manifests are left out.

The workflows, the planner, the slots and the heartbeats are the real ones.
"""

import asyncio
import logging
import sys
import time
from unittest import mock

import structlog
from temporalio import activity

from activities.revision import RevisionActivities
from activities.transcode import TranscodeActivities
from benchmarks import sources
from benchmarks.cluster import cluster, histories
from rushes.model.asset import Facts
from rushes.model.job import Poster
from rushes.model.work import Done, Kind, Made, Task
from rushes.settings import Settings
from rushes.temporal import connect_local, pollers
from tests.support import clips
from tests.support.stack import eventually
from workers.roles import work

HOSTS, SLOTS = 4, 50
# As the planner cuts 1080p25 for the default ladder.
PROFILE = {"reuse": False, "video": {"chunk_seconds": 12, "passthrough": False}}


class Tally:
    def __init__(self):
        self.ends, self.first, self.now, self.most = [], None, 0, 0


def stand_ins(seconds, tally):
    @activity.defn
    async def encode(self, task: Task) -> Done:
        tally.first, tally.now = tally.first or time.perf_counter(), tally.now + 1
        tally.most = max(tally.most, tally.now)
        await asyncio.sleep(seconds if task.kind == Kind.CHUNK else 0)
        tally.now -= 1
        tally.ends += [time.perf_counter()] * (task.kind == Kind.CHUNK)
        return Done(host=self._shop.host, seconds=seconds)

    @activity.defn
    async def assemble(self, asset_id: str, plan_id: str, poster: Poster | None) -> Made:
        return Made(revision="none", entries={}, facts=Facts(kind="video", seconds=0, container="", codec=""), notes=())

    return mock.patch.object(TranscodeActivities, "encode", encode), mock.patch.object(
        RevisionActivities, "assemble", assemble
    )


async def measure(hours, seconds, heartbeat_seconds):
    minutes = sources.built("still.mp4", f"{clips.pattern('128x72', 1, 600)} {clips.X264} -g 4")
    source, tally, stop = sources.looped(minutes, hours * 3600), Tally(), asyncio.Event()
    encode, assemble = stand_ins(seconds, tally)
    policy = sources.CACHE / "sleeping.yaml"
    policy.write_text(f"heartbeat_seconds: {heartbeat_seconds}")
    with encode, assemble, mock.patch.dict("os.environ", RUSHES_POLICY=str(policy)):
        async with cluster() as fleet, fleet.client() as client:
            await fleet.worker("control")
            hosts = []
            for number in range(HOSTS):
                settings = Settings(home=fleet.rushes.home, host=f"host{number}", slots=SLOTS, min_free_memory=0)
                hosts.append(
                    asyncio.create_task(work(settings, await connect_local(fleet.address), ["cpu", "io"], stop))
                )

            async def all_poll():
                return len(await pollers(fleet.temporal, "cpu")) == HOSTS

            await eventually(all_poll)
            asset = await client.submit(source, profile=PROFILE)
            while (now := await client.get(asset.id)).state != "in_review":
                assert not now.error, now.error
                await asyncio.sleep(2)
            own, *children = map(len, await histories(fleet.temporal, asset.id))
            stop.set()
            await asyncio.gather(*hosts)
    took = tally.ends[-1] - tally.first
    print(
        f"SLEEP of {seconds} s for each encode, heartbeat_seconds {heartbeat_seconds}: {hours} hours in "
        f"{len(tally.ends)} chunks took {took:.1f} s, {len(tally.ends) / took:.0f} chunks a second, with at most "
        f"{tally.most} of {HOSTS * SLOTS} slots busy. Events: {own} in the asset's history, "
        f"at most {max(children, default=0)} in its {len(children)} children",
        flush=True,
    )


async def main(hours=12):
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    await measure(hours, 3, 60)  # long enough to fill the slots
    await measure(hours, 0, 10)  # as fast as the control plane goes


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
