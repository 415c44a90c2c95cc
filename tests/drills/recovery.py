"""How soon and how well Rushes recovers, under its default settings. Each drill returns what did not hold."""

import asyncio
import random
import signal
import subprocess
import time
from contextlib import AsyncExitStack

from rushes.client import NewAsset, State
from tests.drills import checks
from tests.drills.drill import Drill
from tests.drills.site import running_site
from tests.drills.sources import Sources, video
from tests.drills.stories import VIDEO, Story
from tests.support import clips
from tests.support.stack import eventually, reach

RESUME_SECONDS, CANCEL_SECONDS, OUTAGE_SECONDS = 15, 2, 30
# Its one chunk takes far longer than any of these drills.
_SLOW = {"video": {"rungs": [720], "preset": "slower", "segment_seconds": 30, "passthrough": False}}


def _heavy(folder):
    noisy = clips.pattern("1280x720", 30, 1, ",noise=alls=30:allf=t")
    second = clips.maker(folder)("second.mp4", noisy, "-c:v libx264 -preset ultrafast -crf 35")
    return clips.maker(folder)("heavy.mp4", f"-stream_loop 29 -i {second} -c copy")


async def _timed(happened):
    began = time.monotonic()
    await eventually(happened)
    return time.monotonic() - began


async def _kill(*processes):
    """Their supervisors start them again at once."""
    async with AsyncExitStack() as held:
        for process in processes:
            await held.enter_async_context(process.dead())


def _against(limit, what, seconds):
    print(f"{what}: {', '.join(f'{each:.2f}' for each in seconds)} s (limit {limit} s)", flush=True)
    return [f"{what} took {max(seconds):.2f} s"] * (max(seconds) > limit)


async def takeover(folder, _):
    async with running_site(folder, log_level="debug") as site:
        client, (control, io, cpu, spare) = site.client, site.workers

        async def in_a_chunk():
            asset = await client.submit(_heavy(folder), profile=_SLOW)
            await _kill(await eventually(lambda: next((w for w in (cpu, spare) if w.encoders()), None)))
            seconds = await _timed(lambda: len(site.logged("running", asset=asset.id, task="chunk-0")) > 1)
            await client.cancel(asset.id)
            return seconds

        async def in_a_fetch():
            asset = await client.create(NewAsset(url=f"{site.callers_url}/silence"))
            await eventually(lambda: site.fetches)
            await _kill(io, spare)
            seconds = await _timed(lambda: len(site.fetches) > 1)
            await client.cancel(asset.id)
            return seconds

        async def in_a_workflow_task():
            asset = await reach(client, await client.submit(video(folder, "a.mp4", 1).path), State.IN_REVIEW)
            async with site.processes["postgres"].frozen():  # which holds the task open
                await site.temporal.get_workflow_handle(asset.id).signal("approve", {"revision": asset.revision})
                await asyncio.sleep(0.3)
                await _kill(control, spare)
            return await _timed(lambda: site.logged("done", asset=asset.id, activity="plan_release"))

        wrong = []
        for queue, death in (("cpu", in_a_chunk), ("io", in_a_fetch), ("control", in_a_workflow_task)):
            wrong += _against(RESUME_SECONDS, f"resuming after the death of the {queue} worker", [await death()])
        return wrong


async def cancel(folder, options):
    async with running_site(folder, log_level="debug") as site:
        source, chance, seconds = _heavy(folder), random.Random(options.seed), []
        for _ in range(5):
            asset = await site.client.submit(source, profile=_SLOW)
            await eventually(site.encoders)
            await asyncio.sleep(chance.uniform(0.5, 1.5))
            assert site.encoders()
            seconds.append((await asyncio.gather(_timed(lambda: not site.encoders()), site.client.cancel(asset.id)))[0])
        assert not site.logged("done", activity="encode"), "an encode ended by itself"
        return _against(CANCEL_SECONDS, "from a cancel to the end of ffmpeg", seconds)


async def outage(folder, _):
    """One chunk finishes at the outage's start, and one near its end, long after Temporal would have given it up."""
    async with running_site(folder, workers={"all": ["control", "io", "cpu"]}, log_level="debug", slots=2) as site:
        source = clips.maker(folder)("title.mp4", clips.pattern("640x360", 30, 12), clips.X264)
        profile = {"video": VIDEO | {"rungs": [360], "preset": "slower", "segment_seconds": 2, "chunk_seconds": 2}}
        asset, held = await site.client.submit(source, profile=profile), set()

        def hold_two():
            for encoder in set(site.encoders()) - held:
                encoder.send_signal(signal.SIGSTOP)
                held.add(encoder)
            return len(held) >= 2

        def chunks(event):
            return sorted(line["task"] for line in site.logged(event, activity="encode") if "chunk" in line["task"])

        await eventually(hold_two)
        async with site.processes["temporal"].dead():
            before, ending = len(chunks("done")), time.monotonic() + OUTAGE_SECONDS
            for encoder, pause in zip(held, (OUTAGE_SECONDS - 10, 0), strict=True):
                encoder.send_signal(signal.SIGCONT)
                await asyncio.sleep(pause)
            await asyncio.sleep(ending - time.monotonic())
            finished = len(chunks("done")) - before
        began = time.monotonic()
        await reach(site.client, asset, State.IN_REVIEW)
        runs = chunks("running")
        print(f"{finished} of {len(set(runs))} chunks finished in the outage; ffmpeg ran {len(runs)} times for chunks")
        print(f"in review {time.monotonic() - began:.0f} s after Temporal was started again")
        return [f"{finished} chunks finished"] * (finished < 2) + [f"encoded: {runs}"] * (len(runs) > len(set(runs)))


async def restore(folder, options):
    """The backup is of one moment. Every server of the second site is new, and its Temporal is empty."""
    sources = Sources(folder / "sources")
    async with running_site(folder / "old") as old:
        stories = [Story(old, sources, random.Random(f"{options.seed} {n}"), "approved", n) for n in range(8)]
        *published, waiting, approved, encoding, uploading = stories
        await asyncio.gather(*(story.play() for story in published), waiting.in_review(), approved.in_review())
        await uploading.create(size=uploading.clip.path.stat().st_size)
        await asyncio.sleep(13)  # until those that wait are not due for a check for another hour
        await encoding.submit()
        await eventually(old.encoders)
        async with AsyncExitStack() as down:
            for name in ("cpu", "io", "spare"):
                await down.enter_async_context(old.processes[name].dead())
            await approved.decide((await approved.look()).revision)
            await down.enter_async_context(old.processes["control"].dead())
            states = [(await story.look()).state.value for story in stories]
            dump = subprocess.check_output([old.postgres_programs / "pg_dump", old.environment["RUSHES_CATALOG"]])
            objects = {key: old.get(key) for key in old.keys("")}
    print(f"backed up: {', '.join(states)}")

    def fill(site):
        words = [site.postgres_programs / "psql", "-v", "ON_ERROR_STOP=1", site.environment["RUSHES_CATALOG"]]
        emptied = b"DROP SCHEMA public CASCADE; CREATE SCHEMA public;"
        subprocess.run(words, input=emptied + dump, check=True, capture_output=True)
        for key, body in objects.items():
            site.put(key, body)

    async with running_site(folder / "new", restore=fill) as new:
        for story in stories:
            story.site, story.client = new, new.client

        async def all_running():  # before anything is sent that could start a run
            running = {run.id async for run in new.temporal.list_workflows()}
            return running >= {story.id for story in (waiting, approved, encoding, uploading)}

        print(f"the unfinished assets had runs {await _timed(all_running):.1f} s after the workers were up")
        await new.client.upload(uploading.id, uploading.clip.path)
        for story in (waiting, encoding, uploading):
            await story.decide((await story.reach(State.IN_REVIEW)).revision)
        await asyncio.gather(*(story.end(State.PUBLISHED) for story in stories))
        # The rest need the first site's logs, webhooks and proxy.
        of_the_past = [checks.published_once, checks.finished_work_is_kept, checks.ffmpeg_is_confined]
        return await checks.verdict(Drill(new, stories), [each for each in checks.CHECKS if each not in of_the_past])
