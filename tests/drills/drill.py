"""The drill: a mixed load and a stream of faults, each paced by the other, and then calm until all has settled."""

import asyncio
import json
import random
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count, cycle

import psutil

from tests.drills import checks, faults, stories
from tests.drills.site import running_site
from tests.drills.sources import Sources

_STORIES_AT_ONCE, _FAULTS_AT_ONCE = 16, 2
_STORY_SECONDS = 240


@dataclass
class Drill:
    site: object
    stories: list
    struck: Counter = field(default_factory=Counter)
    mishaps: list = field(default_factory=list)  # what the stories themselves found wrong
    environments: set = field(default_factory=set)  # the names of the variables that ffmpeg was seen to have
    begun: int = 0
    ended: int = 0

    async def run(self, seed, kinds, wanted, seconds):
        """At least `wanted` faults strike, and none once the last story has ended."""
        chance = random.Random(f"{seed} faults")
        plan = (kind for _ in count() for kind in chance.sample(kinds, len(kinds)))
        waiting, calm = iter(self.stories), asyncio.Event()
        per_story = wanted / len(self.stories)

        async def play():
            for story in waiting:
                while (story.number - _STORIES_AT_ONCE / 2) * per_story > self.struck.total():
                    await asyncio.sleep(0.1)
                self.begun += 1
                try:
                    await asyncio.wait_for(story.play(), _STORY_SECONDS)
                except Exception as error:
                    story.mishap = f"is stuck: {story.seen}" if isinstance(error, TimeoutError) else repr(error)
                    self.mishaps.append(f"{story}: {story.mishap}")
                self.ended += 1
                self._note(story, story.mishap)

        async def strike():
            while self.struck.total() < wanted and self.ended < len(self.stories):
                if self.struck.total() >= self.begun * per_story:
                    await asyncio.sleep(0.1)
                elif await faults.FAULTS[kind := next(plan)](self.site, random.Random(chance.random())):
                    self.struck[kind] += 1
                    self._note(f"fault: {kind}")
                else:
                    await asyncio.sleep(0.1)

        async def watch_ffmpeg():
            while not calm.is_set():
                for encoder in self.site.encoders():
                    with suppress(psutil.Error, OSError):
                        self.environments.add(frozenset(encoder.environ()))
                await asyncio.sleep(0.5)

        watching = asyncio.create_task(watch_ffmpeg())
        try:
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
                for lane in [play] * _STORIES_AT_ONCE + [strike] * _FAULTS_AT_ONCE:
                    group.create_task(lane())
        except TimeoutError:
            self.mishaps.append(f"only {self.ended} of {len(self.stories)} stories ended in {seconds} s")
        calm.set()
        await watching
        if self.struck.total() < wanted:
            self.mishaps.append(f"only {self.struck.total()} of {wanted} faults struck")

    def _note(self, *what):
        with (self.site.folder / "drill.log").open("a") as log:
            print(time.strftime("%X", time.gmtime()), "ended:", *what, file=log)


@asynccontextmanager
async def prepared(folder, seed, assets):
    settings = {"log_level": "debug", "slots": 2, "webhook_retry_seconds": ",".join("1" * 100)}
    (flows := folder / "flows").mkdir()
    (flows / "screen.yaml").write_text(json.dumps(stories.FLOW))
    making = asyncio.create_task(asyncio.to_thread(Sources, folder / "sources"))
    async with running_site(folder, seed, policy=faults.POLICY, config=stories.CONFIG, flows=flows, **settings) as site:
        await site.client.create_webhook(f"{site.callers_url}/hook")
        sources, plots = await making, zip(range(assets), cycle(stories.PLOTS))
        yield Drill(site, [stories.Story(site, sources, random.Random(f"{seed} {n}"), plot, n) for n, plot in plots])


async def mixed(folder, options):
    async with prepared(folder, options.seed, options.assets) as drill:
        began = time.monotonic()
        await drill.run(options.seed, options.only or list(faults.FAULTS), options.faults, 300 + 6 * options.assets)
        seconds = time.monotonic() - began
        print(f"seed {options.seed}: {drill.ended} assets, {drill.struck.total()} faults, {seconds:.0f} s")
        _tally("faults", drill.struck)
        _tally("endings", Counter([(await story.look()).state for story in drill.stories if story.id]))
        _tally("suspended and retried", Counter(code for story in drill.stories for code in story.retries))
        return await checks.verdict(drill)


def _tally(title, counts):
    print(f"{title}: {', '.join(f'{name} {count}' for name, count in sorted(counts.items())) or 'none'}", flush=True)
