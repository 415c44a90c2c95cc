"""Real workers on hosts that share only Temporal and S3."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil

from tests.support import clips, judge
from tests.support.children import die_with_parent
from tests.support.network import network
from tests.support.processes import encoders
from tests.support.rushes_command import RUSHES
from tests.support.stack import eventually, running_stack
from tests.support.tools import need

PROFILE = {"video": {"rungs": [180, 90], "segment_seconds": 2, "chunk_seconds": 2, "preset": "slow"}}
QUEUES = {"north": ["cpu"], "south": ["cpu"], "west": ["io"]}


async def test_hosts_publish_a_correct_title_although_one_is_cut_off_mid_chunk(s3, make, tmp_path):
    need(shutil.which("ip") and os.geteuid() == 0, "iproute2 and root")
    source = make("a.mp4", clips.numbered(30, 12), clips.tone(12), clips.X264, "-g 25")
    bucket = s3.bucket()
    stores = {"private_store": f"s3://{bucket}/private", "public_store": f"s3://{bucket}/public"}
    async with running_stack(tmp_path, queues=["control"], **stores) as stack, network() as net:
        shared = {f"RUSHES_{name.upper()}": value for name, value in stores.items()}
        shared["TEMPORAL_ADDRESS"] = await net.relay(int(stack.temporal_address.rpartition(":")[2]))
        shared["AWS_ENDPOINT_URL"] = f"http://{await net.relay(int(s3.endpoint.rpartition(':')[2]))}"
        workers = {}

        def logged(name, event):
            lines = (tmp_path / f"{name}.log").read_text().splitlines()
            return [line for line in map(json.loads, lines) if line["event"] == event]

        try:
            for name, queues in QUEUES.items():
                own = {"RUSHES_HOME": str(tmp_path / name), "RUSHES_HOST": name, "RUSHES_SLOTS": "1"}
                with (tmp_path / f"{name}.log").open("w") as log:
                    words, environment = (
                        [*net.add(name), RUSHES, "worker", "--queue", *queues],
                        os.environ | shared | own,
                    )
                    workers[name] = subprocess.Popen(words, env=environment, stderr=log, preexec_fn=die_with_parent())
            await eventually(lambda: logged("north", "serving") and logged("south", "serving"))
            asset = await stack.submit(source, {"heartbeat_seconds": 4, "attempts": 10}, profile=PROFILE)

            def caught():
                for encoder in encoders(psutil.Process(workers["south"].pid)):
                    with suppress(psutil.Error):
                        encoder.send_signal(signal.SIGSTOP)
                        return encoder.status() != psutil.STATUS_ZOMBIE and encoder
                return None

            encoder = await eventually(caught)
            net.plug("south", False)
            encoder.send_signal(signal.SIGCONT)
            asset = await stack.reach(asset, "in_review")
            assert [line for line in logged("north", "done") if line["attempt"] > 1 and "chunk" in line.get("task", "")]

            # It comes back with a chunk that nobody wants any more.
            net.plug("south", True)
            await stack.client.approve(asset.id, asset.revision)
            asset = await stack.reach(asset, "published")
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()

        live = f"{stack.url}/media/{asset.id}/{asset.revision}"
        for rung in ("180p", "90p"):
            assert await asyncio.to_thread(judge.frame_numbers, f"{live}/{rung}/index.m3u8") == list(range(360))
        assert not [path for name in ("north", "west") for path in (tmp_path / name).rglob("*") if path.is_file()]
