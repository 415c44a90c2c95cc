"""`make bench`: Rushes through its CLI beside three peers, on the same sources and rungs.

Arguments name the clips and the peers to run; by default, all.
"""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median

import imageio_ffmpeg
import numpy as np
import psutil
import yaml
from matplotlib.figure import Figure

from benchmarks import peers, sources
from rushes.media.encoders import REDUCED_CRF
from rushes.model.profile import Video, named_profile
from tests.support.rushes_command import Processes
from tests.support.tools import ffprobe

PEERS = {"peertube": peers.peertube, "medium": peers.medium, "shaka": peers.shaka}
PROFILES = ("fast", "efficient")
PROBE_CRF, MATCHING_TRIES = 18, 6
SHORT = 30  # seconds


@dataclass
class Run:
    wall: float = 0
    cpu: float = 0
    memory: int = 0
    files: dict = field(default_factory=dict)
    bytes: dict = field(default_factory=dict)
    vmaf: dict = field(default_factory=dict)


@contextmanager
def measured(*roots):
    """The memory is the largest sum of the resident sizes of the processes under the roots."""
    run, done = Run(), threading.Event()
    others = set(psutil.Process().children(recursive=True))

    def watch():
        while not done.wait(0.5):
            with suppress(psutil.Error):
                ours = {p for root in roots for p in (root, *root.children(recursive=True))}
                ours |= set(psutil.Process().children(recursive=True)) - others
                run.memory = max(run.memory, sum(process.memory_info().rss for process in ours))

    threading.Thread(target=watch).start()
    wall, cpu = time.perf_counter(), sources.busy_seconds()
    try:
        yield run
    finally:
        done.set()
    run.wall, run.cpu = time.perf_counter() - wall, sources.busy_seconds() - cpu


@contextmanager
def warm_stack():
    with tempfile.TemporaryDirectory() as folder, closing(Processes(Path(folder, "home"))) as rushes:
        stack = rushes.up()
        rushes.json("submit", sources.camera(5), "--wait", "in_review")  # or the first run waits for the workers
        yield rushes, stack, Path(folder)


def run_peer(peer, clip, folder):
    out = Path(tempfile.mkdtemp(dir=folder))
    commands, file_of = peer(clip, out)
    with measured() as run:
        sources.timed(*commands)
    run.files = {size: file_of(size) for size in clip.rungs}
    return run


def run_rushes(rushes, stack, clip, folder, **video):
    """The whole of `rushes submit --wait in_review`, on a running stack."""
    out = Path(tempfile.mkdtemp(dir=folder))
    (out / "profile.yaml").write_text(yaml.safe_dump({"reuse": False, "video": {"passthrough": False} | video}))
    with measured(psutil.Process(stack.pid)) as run:
        asset = rushes.json("submit", clip.path, "--profile", out / "profile.yaml", "--wait", "in_review")
    assert bool(asset["facts"]["copied"]) == video.get("passthrough", False)
    for size in clip.rungs:
        work = rushes.home / "private/assets" / asset["id"]
        segments = sorted(work.rglob(f"{size}p/*.m4s"), key=lambda path: int(path.stem))
        run.files[size] = out / f"{size}.mp4"
        run.files[size].write_bytes(b"".join(map(Path.read_bytes, [next(work.rglob(f"{size}p/init.mp4")), *segments])))
    return run


def judged(run, clip):
    """VMAF of each rung scaled back to the source's size, on every seventh frame, which no GOP pattern divides.

    libvmaf gets all frames. With some left out it would see more motion, for which it forgives errors.
    """
    # Tagged alike, or ffmpeg would convert the colours of whichever is tagged otherwise.
    every = "setparams=colorspace=bt709:range=tv:color_primaries=bt709:color_trc=bt709,settb=1,setpts=N"
    count, top = len(run.files), clip.rungs[0]
    graph = f"[{count}:v]{every},split={count}" + "".join(f"[r{n}]" for n in range(count))
    for n, size in enumerate(run.files):
        graph += f";[{n}:v]{every},scale={peers.WIDTHS[top]}:{top}[d{n}]"
        graph += f";[d{n}][r{n}]libvmaf@{size}=n_threads=2:n_subsample=7"
    inputs = [word for path in (*run.files.values(), clip.path) for word in ("-i", path)]
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *inputs, "-lavfi", graph, "-an", "-f", "null", "-"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    run.vmaf = {int(size): float(score) for size, score in re.findall(r"@(\d+) @.*VMAF score: (\S+)", log)}
    for size, path in run.files.items():
        packets = ffprobe(path, "-select_streams v -show_entries packet=size")["packets"]
        assert abs(len(packets) - clip.seconds * clip.rate) <= 3, path  # a copy is cut between B-frames
        run.bytes[size] = sum(int(packet["size"]) for packet in packets)
    return run


def matched(encode, scores, peer):
    """A run with each rung just under the peer's VMAF, and its settings. `scores` has the VMAF of each by CRF."""
    crfs, off = {}, list(scores)
    for _ in range(MATCHING_TRIES):
        crfs |= {size: crf_for(scores[size], peer.vmaf[size] - 0.25) for size in off}
        run = encode(crfs)
        if not (off := [size for size in scores if not -0.45 <= run.vmaf[size] - peer.vmaf[size] <= -0.05]):
            return run, crfs
    # The scores are too uneven to aim at, so each rung that is off takes the highest CRF that was good enough.
    for size in off:
        good = [crf for crf, score in scores[size].items() if score >= peer.vmaf[size] - 0.45]
        crfs[size] = max(good, default=crfs[size])
    return encode(crfs), crfs


def crf_for(scores, wanted):
    """The gap to the best that a rung of this size can reach shrinks by a steady factor for each step of CRF."""
    ceiling = min(100.05, max(scores.values()) + 0.9 * np.ptp(list(scores.values())))
    crfs = sorted(scores, key=lambda crf: abs(scores[crf] - wanted))
    beyond = [crf for crf in crfs if (scores[crf] > wanted) != (scores[crfs[0]] > wanted)]
    crfs = [crfs[0], (beyond or crfs[1:])[0]]  # one on each side, if there is
    near, far, goal = np.log([max(0.05, ceiling - score) for score in (*map(scores.get, crfs), wanted)])
    slope = max(0.01, (far - near) / (crfs[1] - crfs[0]))
    return round(float(np.clip(crfs[0] + (goal - near) / slope, 6, 35)), 1)


def steadied(ours, again, theirs, theirs_again):
    """Short runs are made three times, in turns, and given their median times."""
    with sources.quiet():
        pairs = [(theirs, ours), *((theirs_again(), again()) for _ in range(2 * (theirs.wall < SHORT)))]
    theirs, ours = (
        replace(runs[0], wall=median(run.wall for run in runs), cpu=median(run.cpu for run in runs))
        for runs in zip(*pairs, strict=True)
    )
    return ours, theirs


def row(name, ours, theirs):
    worst = min(ours.vmaf[size] - theirs.vmaf[size] for size in theirs.vmaf)
    size = sum(ours.bytes.values()) / sum(theirs.bytes.values())
    print(f"  {name}: {theirs.wall / ours.wall:.2f}x faster, {size:.2f}x the bytes, worst rung {worst:+.2f} VMAF")
    for label, run in (("peer", theirs), ("rushes", ours)):
        rungs = "  ".join(f"{size}p {run.bytes[size] / 1e6:.2f} MB {run.vmaf[size]:.1f}" for size in run.bytes)
        print(f"    {label:<7}{run.wall:6.1f} s {run.cpu:6.1f} CPU-s {run.memory / 1e6:5.0f} MB   {rungs}", flush=True)
    return {"speed": theirs.wall / ours.wall, "bytes": size, "vmaf": worst}


def compare(rushes, stack, clip, names, folder):
    ours = partial(run_rushes, rushes, stack, clip, folder)

    def first(run):
        with sources.quiet():
            made = run()
        return judged(made, clip)

    def at(crfs):
        return partial(ours, rungs=[{"size": size, "crf": crf, "max_kbps": 25 * size} for size, crf in crfs.items()])

    def encode(crfs):
        run = first(at(crfs))
        for size, crf in crfs.items():
            scores[size][crf] = run.vmaf[size]
        return run

    rows, default = {}, first(ours)
    scores = {size: {Video().crf + REDUCED_CRF * (size < clip.rungs[0]): default.vmaf[size]} for size in clip.rungs}
    if set(names) - {"peertube"}:
        encode(dict.fromkeys(clip.rungs, PROBE_CRF))
    for name in (name for name in names if name != "shaka" or clip.rate <= 30):  # it would drop frames
        theirs = partial(run_peer, PEERS[name], clip, folder)
        peer = first(theirs)
        if name != "peertube":
            run, crfs = matched(encode, scores, peer)
            rows[name] = row(f"{name} (CRF {list(crfs.values())})", *steadied(run, at(crfs), peer, theirs))
            continue
        rows[name] = row(name, *steadied(default, ours, peer, theirs))
        if clip.conforms:
            copied = partial(ours, passthrough=True)
            rows["passthrough"] = row("passthrough", *steadied(first(copied), copied, peer, theirs))
    for name in PROFILES if clip.conforms and len(names) == len(PEERS) else ():
        video = named_profile(name, folder).video
        other = first(partial(ours, preset=video.preset, crf=video.crf, shared_analysis=video.shared_analysis))
        row(f"the {name} profile, against the default", other, default)
    return rows


def plot(results, path):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Rushes' bytes / the peer's", "ylabel": "times faster"})
    for name in dict.fromkeys(name for rows in results.values() for name in rows):
        points = {clip: rows[name] for clip, rows in results.items() if name in rows}
        axes.scatter([p["bytes"] for p in points.values()], [p["speed"] for p in points.values()], label=name)
        for clip, point in points.items():
            axes.annotate(clip, (point["bytes"], point["speed"]), (5, 3), textcoords="offset points", size=7)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)
    axes.legend(title="against")
    figure.savefig(path, dpi=110)


def main(words):
    names = [word for word in words if word in PEERS] or list(PEERS)
    chosen = [word for word in words if word not in PEERS] or list(sources.CLIPS)
    results = {}
    with warm_stack() as (rushes, stack, folder):
        for name in chosen:
            clip = sources.CLIPS[name]()
            print(f"{name}: {clip.seconds} s of {clip.rungs[0]}p{clip.rate}", flush=True)
            (folder / name).mkdir()
            results[name] = compare(rushes, stack, clip, names, folder / name)
    (sources.CACHE / "compare.json").write_text(json.dumps(results))
    plot(results, sources.CACHE / "compare.png")
    print(f"The plot is {sources.CACHE / 'compare.png'}")


if __name__ == "__main__":
    main(sys.argv[1:])
