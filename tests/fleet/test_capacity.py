import os

import pytest

from rushes.fleet import builds, capacity
from rushes.settings import Settings
from tests.support.tools import tool
from workers import toolchain

GIB = 2**30
CACHE = f"active_file {GIB // 8}\ninactive_file {GIB // 8}\n"
V1_CACHE = f"active_file 0\ninactive_file 0\ntotal_active_file {GIB // 8}\ntotal_inactive_file {GIB // 8}\n"
# Each allows 2.5 cores and 2 GiB, of which 1.75 are in use, a quarter of one as page cache.
HOSTS = {
    "version 2, limited above its own group": {
        "proc/self/cgroup": "0::/pod/worker\n",
        "sys/fs/cgroup/pod/worker/cpu.max": "max 100000\n",
        "sys/fs/cgroup/pod/worker/memory.max": "max\n",
        "sys/fs/cgroup/pod/cpu.max": "250000 100000\n",
        "sys/fs/cgroup/pod/memory.max": 2 * GIB,
        "sys/fs/cgroup/pod/memory.current": 7 * GIB // 4,
        "sys/fs/cgroup/pod/memory.stat": CACHE,
    },
    "version 1, in a container that sees only its own group": {
        "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/docker/abc\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": 125000,
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": 50000,
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 2 * GIB,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": 7 * GIB // 4,
        "sys/fs/cgroup/memory/memory.stat": V1_CACHE,
    },
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text))
        return tmp_path

    return write


@pytest.mark.parametrize("name", HOSTS)
def test_control_groups_bound_the_cores_and_the_memory(host, name):
    root = host(HOSTS[name])
    assert (capacity.cores(root), capacity.memory(root), capacity.free_memory(root)) == (2.5, 2 * GIB, GIB // 2)
    assert capacity.slots(Settings(), root) == 2
    assert capacity.slots(Settings(slots=7), root) == 7


def test_a_small_quota_still_gives_a_slot_and_no_quota_gives_all_cores(host):
    unlimited = {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": -1, "sys/fs/cgroup/cpu/cpu.cfs_period_us": 100000}
    assert capacity.cores(host({})) == capacity.cores(host({"proc/self/cgroup": "1:cpu:/\n", **unlimited})) == 16
    assert capacity.slots(Settings(), host({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": 20000})) == 1


def test_tasks_that_are_starting_count_against_the_free_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(capacity, "free_memory", lambda: GIB)
    settings = Settings(min_free_disk=0, min_free_memory="512MiB")
    assert [capacity.shortage(settings, tmp_path, starting) for starting in range(3)] == [None, None, "memory"]
    assert capacity.shortage(Settings(min_free_disk="1EB"), tmp_path, 0) == "disk"


def test_a_build_is_named_by_ffmpeg_and_each_encoder():
    assert [text.split()[0] for text in builds.versions(tool(toolchain.FFMPEG))] == ["264", "Encoder", "HEVC", "ffmpeg"]
