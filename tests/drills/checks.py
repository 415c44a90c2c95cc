"""What must hold when a drill is over. Each check yields what it finds wrong.

They judge by what the stories sent, by the stores and by decoding, and not by what Rushes says of itself alone.
"""

import asyncio
import hashlib
import os
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from urllib.request import urlopen

import numpy as np
import psutil

from rushes.model.flow_run import UNDER_WAY
from rushes.model.revision import Revision
from rushes.model.state import State
from rushes.storage import layout
from tests.drills.site import SECRET
from tests.drills.sources import RATE
from tests.support import judge

_LARGEST_EVENT = 32 * 2**10
_SETTLE_SECONDS = 75


@dataclass
class Case:
    """All that is known of one asset."""

    story: object
    asset: object
    events: list
    private: list  # keys
    public: list

    def of_kind(self, *kinds):
        return [event for event in self.events if event.kind in kinds]

    def revision(self):
        site, name = self.story.site, self.asset.live_revision
        listing = site.get(f"private/{layout.revision(self.asset.id, name)}")
        assert hashlib.sha256(listing).hexdigest().startswith(name), "the list of files is not the reviewed one"
        return Revision.model_validate_json(listing)


def ends_as_asked(case):
    """Invariant 5, and nothing is lost."""
    if case.asset.state not in case.story.ends or case.asset.tidying:
        yield f"is {case.asset.state}{', and still tidying' * case.asset.tidying}"
    if (case.asset.state == State.PUBLISHED) != bool(case.asset.live_revision):
        yield f"is {case.asset.state}, with {case.asset.live_revision} live"


def public_only_if_approved(case):
    """Invariants 1 and 3: at no moment, as every write went through the proxy."""
    story, asset = case.story, case.asset
    folder = f"/{story.site.bucket}/public/{asset.id}/"
    for at, path in story.site.proxy.writes:
        if path.startswith(folder):
            revision, below, _ = path.removeprefix(folder).partition("/")
            sent = story.approvals.get(revision, story.approvals.get(None)) if below else None
            if at < (sent or (np.inf if below else min(story.approvals.values(), default=np.inf))):
                yield f"{path} was written before it was approved"
    if case.public and not asset.live_revision:
        yield f"is {asset.state}, and {case.public[0]} is public"
    approved = {each.detail["revision"] for each in case.of_kind("decision") if each.detail["approved"]}
    approved |= {each.detail["revision"] for each in case.of_kind("approval_inherited")}
    if asset.live_revision and asset.live_revision not in approved:
        yield "the live revision has no approval on record"
    if approved and not asset.deleted and asset.source.sha256 != story.clip.sha256:
        yield "was approved with another source"


def decisions_count_once(case):
    """Invariant 2."""
    open_review = False
    for event in case.events:
        if event.kind == "decision":
            if not open_review or (event.detail["approved"] and event.detail["revision"] not in case.story.approvals):
                yield f"counted a decision that nobody made in a review: {event}"
            open_review = False
        elif event.kind == "state":
            open_review = event.detail["state"] == State.IN_REVIEW
    if (recorded := len(case.of_kind("decision", "decision_ignored"))) < case.story.answered:
        yield f"{case.story.answered} decisions were answered, and {recorded} recorded"


def published_once(case):
    states = [event.detail["state"] for event in case.of_kind("state")]
    if states.count(State.PUBLISHED) > case.story.publications:
        yield f"was published {states.count(State.PUBLISHED)} times"
    # A flow's message is no change of state, and repeats the sequence.
    changes = ((name, body) for name, body in case.story.site.webhooks if "flow" not in body)
    told = {(name, body["data"]["sequence"]) for name, body in changes if case.asset.id in name}
    if (sequences := sorted(sequence for _, sequence in told)) != list(range(1, case.asset.sequence + 1)):
        yield f"webhooks told of the changes {sequences}, and there were {case.asset.sequence}"


def published_as_reviewed(case):
    """Invariant 3."""
    if live := case.asset.live_revision:
        revision, folder = case.revision(), f"public/{case.asset.id}/{live}/"
        wanted = {folder + name: file.sha256 for name, file in revision.files.items() if name not in revision.private}
        there = (key for key in case.public if key.startswith(folder))
        found = {key: hashlib.sha256(case.story.site.get(key)).hexdigest() for key in there}
        for key in sorted({key for key, _ in wanted.items() ^ found.items()}):
            yield f"{key} is not what was reviewed"


def finished_work_is_kept(case):
    """Invariant 4: no attempt runs ffmpeg if it began after another had stored its result."""
    if not case.story.encodes_once:
        return
    site, finished = case.story.site, {}
    done = site.logged("done", asset=case.asset.id, activity="encode")
    for line in done:
        finished[line["task"]] = min(_time(line), finished.get(line["task"], np.inf))
    runs = site.logged("running", asset=case.asset.id, activity="encode")
    for line in done:
        began, same = _time(line) - line["seconds"], (line["task"], line["pid"], line["attempt"])
        ran = any((r["task"], r["pid"], r["attempt"]) == same and began < _time(r) < _time(line) for r in runs)
        if ran and began > finished[line["task"]]:
            yield f"{line['task']} was encoded again at {line['timestamp']}"


def _time(line):
    return datetime.fromisoformat(line["timestamp"]).timestamp()


def every_frame_once_and_in_time(case):
    """Invariant 6, through the gateway, as a viewer gets it."""
    story, asset = case.story, case.asset
    if not asset.live_revision:
        return
    urls, seconds = asset.published_at(f"{story.site.url}/media").outputs, story.clip.seconds - story.trimmed
    if story.clip.first is None:
        heard = len(judge.samples(urls["lossless"])) / judge.RATE
        yield from [f"has {heard} s of sound"] * (abs(heard - seconds) > 0.001)
        return
    with urlopen(urls["hls"]) as reply:
        variants = [line for line in reply.read().decode().splitlines() if line and not line.startswith("#")]
    if len(variants) != story.rungs:
        yield f"has the rungs {variants}"
    first = story.clip.first + story.trimmed * RATE
    for url in [*(f"{urls['hls'].rpartition('/')[0]}/{variant}" for variant in variants), urls["download"]]:
        frames, times = judge.pictures(url, 16, 2)
        if (numbers := judge.numbers_in(frames)) != list(range(first, first + seconds * RATE)):
            yield f"{url} shows {len(numbers)} frames: {numbers[:200]}"
        elif np.abs(times - np.arange(len(times)) / RATE).max() > 0.002:
            yield f"{url} shows frames at the wrong time"
    beeps = judge.beep_times(urls["hls"])
    if len(beeps) != seconds or np.abs(beeps - np.arange(seconds)).max() > 0.02:
        yield f"beeps at {beeps}"


def source_is_kept(case):
    """Invariant 7."""
    story, asset = case.story, case.asset
    if story.deleted:
        yield from (f"was deleted, and {key} is left" for key in case.private[:1])
    elif story.has_source:
        folder = f"private/{layout.source(asset.id, asset.intake.generation)}/parts/"
        parts = b"".join(story.site.get(key) for key in case.private if key.startswith(folder))
        if hashlib.sha256(parts).hexdigest() != story.clip.sha256:
            yield "its source is gone or changed"


def work_is_swept(case):
    asset = case.asset
    if asset.idle and asset.state != State.WITHDRAWN:
        kept = {f"private/{file.key}" for file in case.revision().files.values()} if asset.live_revision else set()
        left = [key for key in case.private if "/work/" in key and key not in kept and not key.endswith(".json")]
        yield from (f"{key} and {len(left) - 1} more were not swept" for key in left[:1])


async def temporal_agrees(drill, cases):
    site = drill.site
    running = {run.id async for run in site.temporal.list_workflows("ExecutionStatus = 'Running'")}
    for case in cases:
        asset = case.asset
        if asset.idle == (asset.id in running):
            yield f"{case.story}: is {asset.state}, and its run is {'open' if asset.idle else 'closed'}"
        elif not asset.idle:
            status = await site.temporal.get_workflow_handle(asset.id).query("status")
            if (status["state"], status["version"]) != (asset.state, asset.version):
                yield f"{case.story}: is {asset.state} in the catalog, and {status['state']} in Temporal"
    async for run in site.client.runs():
        if run.state in UNDER_WAY and run.id not in running:
            yield f"the flow's run {run.id} is {run.state} in the catalog, and closed in Temporal"
    for stray in running - {case.asset.id for case in cases}:
        yield f"the run {stray} is open"
    if (counted := sum((await site.catalog.assets.counts("default")).values())) != sum(
        not case.asset.deleted for case in cases
    ):
        yield f"the catalog has {counted} assets"


async def histories_are_small_and_hold_no_secret(drill, cases):
    """Invariant 8."""
    site = drill.site
    secrets = [SECRET, site.callers_url, os.environ["AWS_SECRET_ACCESS_KEY"]]
    async for run in site.temporal.list_workflows():
        async for event in site.temporal.get_workflow_handle(run.id, run_id=run.run_id).fetch_history_events():
            data = event.SerializeToString()
            if len(data) > _LARGEST_EVENT or any(secret.encode() in data for secret in secrets):
                yield f"event {event.event_id} of {run.id} is large or holds a secret"


async def ffmpeg_is_confined(drill, cases):
    """Invariant 9."""
    if not any(drill.environments):
        yield "no ffmpeg was seen"
    for name in sorted(set().union(*drill.environments) - {"SVT_LOG"}):
        yield f"ffmpeg had {name}"
    for line in drill.site.logged("running"):
        words = Counter(line["arguments"].split())
        if min(words["-format_whitelist"], words["-protocol_whitelist"]) < max(1, words["-i"]):
            yield f"an input had no allow-list: {line['arguments']}"


async def nothing_is_left_behind(drill, cases):
    site = drill.site
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(f"{site.scratch}/"):
                yield f"{process.name()} {process.pid} still runs"
    for path in site.scratch.glob("*/*"):
        yield f"{path} is left"
    if len(folders := list(site.scratch.iterdir())) > len(site.workers):
        yield f"the scratch disk has {len(folders)} folders"
    for upload in site.s3.list_multipart_uploads(Bucket=site.bucket).get("Uploads", ()):
        yield f"the multipart upload of {upload['Key']} is left"


# What a system that is still recovering may put right by itself.
_SETTLING = [ends_as_asked, published_once, work_is_swept, temporal_agrees, nothing_is_left_behind]
_FINAL = [public_only_if_approved, decisions_count_once, published_as_reviewed, finished_work_is_kept, source_is_kept]
_FINAL += [every_frame_once_and_in_time, histories_are_small_and_hold_no_secret, ffmpeg_is_confined]
CHECKS = _SETTLING + _FINAL
_OF_THE_SITE = {temporal_agrees, histories_are_small_and_hold_no_secret, ffmpeg_is_confined, nothing_is_left_behind}


async def findings(drill, checks=CHECKS):
    """By the name of the check."""
    cases, found = await _cases(drill), {}

    def of_each(check):
        for case in cases:
            try:
                yield from (f"{case.story}: {finding}" for finding in check(case))
            except Exception as error:
                yield f"{case.story}: cannot be checked: {error!r}"

    for check in checks:
        if check in _OF_THE_SITE:
            found[check.__name__] = [finding async for finding in check(drill, cases)]
        else:
            found[check.__name__] = await asyncio.to_thread(list, of_each(check))
    return {name: each for name, each in found.items() if each}


async def verdict(drill, checks=CHECKS):
    """What is wrong once Rushes has had time to settle."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    while await findings(drill, set(checks) & set(_SETTLING)) and time.monotonic() < deadline:
        await asyncio.sleep(1)
    found = await findings(drill, checks)
    return drill.mishaps + [f"{name}: {each}" for name in found for each in found[name]]


async def _cases(drill):
    site, keys = drill.site, defaultdict(list)
    for key in await asyncio.to_thread(site.keys, ""):
        store, first, second, *_ = *key.split("/"), ""
        keys[store, first if store == "public" else second].append(key)
    cases = []
    for story in (story for story in drill.stories if story.id):
        asset, events = await story.look(), await site.catalog.assets.events(story.id)
        cases.append(Case(story, asset, events, keys["private", story.id], keys["public", story.id]))
    return cases
