"""How memory and time grow: with the number of assets, and with the length of a source."""

import asyncio
import time
from contextlib import suppress

import psutil

from rushes.client import State
from rushes.tasks import bounded
from tests.drills.site import running_site
from tests.drills.sources import RATE, video
from tests.support import clips, judge

_ONE_EACH = {name: [name] for name in ("control", "io", "cpu")}
_ROLES = ("gateway", *_ONE_EACH)
_ROUNDS, _WARM_UP = 10, 2
_FLAT = 1.05
_USUAL_MINUTES = 10


async def _published(site, source, **profile):
    """Through every state, with a client that follows it."""
    profile = {"video": {"rungs": [90], "passthrough": False}, "reuse": False, **profile}
    asset = await site.client.wait((await site.client.submit(source, profile=profile)).id, State.IN_REVIEW)
    await site.client.approve(asset.id, asset.revision)
    return await site.client.wait(asset.id, State.PUBLISHED)


def _role(site, name):
    return site.processes[name].family()[0]


async def publish_many(site, source, count):
    await bounded(range(count), 6, lambda _: _published(site, source))


async def memory(folder, options):
    source, each = video(folder, "tiny.mp4", 1).path, options.many // _ROUNDS
    async with running_site(folder, workers=_ONE_EACH) as site:
        roles, sizes = {name: _role(site, name) for name in _ROLES}, []  # it fails if one of them is replaced
        for turn in range(1, _ROUNDS + 1):
            await publish_many(site, source, each)
            sizes.append({name: process.memory_info().rss for name, process in roles.items()})
            shown = (f"{name} {sizes[-1][name] / 1e6:.0f} MB, {roles[name].num_fds()} files" for name in roles)
            print(f"{turn * each:5} assets: {'; '.join(shown)}", flush=True)
    warm, last = sizes[_WARM_UP - 1], sizes[-1]
    return [f"{name} grew by {last[name] / warm[name] - 1:.0%}" for name in _ROLES if last[name] > warm[name] * _FLAT]


async def length(folder, _):
    make, small = clips.maker(folder), ",scale=160:90:flags=neighbor"
    picture = make("minute.mp4", clips.numbered(RATE, 60, small), clips.X264, "-g 60")
    sound = make("minute.aac", clips.tone(60))
    costs = []
    for minutes in (_USUAL_MINUTES, 10 * _USUAL_MINUTES):
        loops = (f"-stream_loop -1 -i {each}" for each in (picture, sound))
        source = make(f"{minutes}.mp4", *loops, f"-c copy -frames:v {minutes * 60 * RATE} -t {minutes * 60}")
        async with running_site(folder / str(minutes), workers=_ONE_EACH) as site:
            asset, cost = await _cost(site, source)
            shown = await asyncio.to_thread(judge.frame_numbers, asset.outputs["hls"])
        if shown != list(range(60 * RATE)) * minutes:
            return [f"the frames of {minutes} minutes are wrong"]
        print(f"{minutes} minutes: {', '.join(f'{name} {value:.0f}' for name, value in cost.items())}", flush=True)
        costs.append(cost)
    ratios = {name: costs[1][name] / costs[0][name] for name in costs[0]}
    print(f"ratios: {', '.join(f'{name} {ratio:.1f}' for name, ratio in ratios.items())}")
    return [f"{name} grew {ratio:.1f} times" for name, ratio in ratios.items() if ratio > 10]


async def _cost(site, source):
    """From the submission until it is published. CPU seconds are those of Rushes and its ffmpeg."""
    peaks = dict.fromkeys([*_ROLES, "ffmpeg"], 0)

    def cpu():
        return sum(sum(_role(site, name).cpu_times()[:4]) for name in _ROLES)

    before, began = cpu(), time.monotonic()
    job = asyncio.create_task(_published(site, source))
    while not job.done():
        children = site.processes["cpu"].family()[1:]
        for name, process in [*((name, _role(site, name)) for name in _ROLES), *(("ffmpeg", c) for c in children)]:
            with suppress(psutil.Error):
                if name != "ffmpeg" or process.name().startswith("ff"):
                    peaks[name] = max(peaks[name], process.memory_info().rss / 1e6)
        await asyncio.wait([job], timeout=0.2)
    times = {"seconds": time.monotonic() - began, "CPU seconds": cpu() - before}
    return job.result(), times | {f"{name} MB": peak for name, peak in peaks.items()}
