"""Assets on a terminal. Results go to stdout, and progress to stderr."""

import asyncio
import functools
import sys
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from datetime import timedelta

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from rushes.cli.frame import answer, printable
from rushes.model.asset import Asset
from rushes.model.state import BUSY, State


def show(asset: Asset, as_json: bool) -> None:
    rows = [("id", asset.id), ("title", asset.title), ("state", asset.state if asset.error else _state(asset))]
    if asset.error:
        rows += [("error", f"{asset.error.message} ({asset.error.code})")]
        rows += [("ffmpeg", line) for line in asset.error.log[-5:]]
    if asset.decision and asset.decision.reason:
        rows += [("reason", asset.decision.reason)]
    if asset.state == State.IN_REVIEW and asset.approvals_needed > 1:
        rows += [("approvals", f"{len(asset.approvals)} of {asset.approvals_needed}")]
    rows += [("flag", f"{flag.kind}: {flag.message} {flag.asset_id or ''}") for flag in asset.flags]
    rows += [("hold", f"by {asset.hold.actor} {asset.hold.reason}")] if asset.hold else []
    rows += [("notice", asset.notice or ""), ("revision", asset.revision or "")]
    rows += [("note", note) for note in asset.notes]
    rows += list(asset.outputs.items())
    if asset.state == State.IN_REVIEW and (preview := asset.preview.get("hls") or asset.preview.get("preview")):
        rows += [("preview", preview)]
    answer(asset, (f"{name:<11}{value}" for name, value in rows if value), as_json)


def show_list(assets: Sequence[Asset], as_json: bool) -> None:
    lines = (f"{a.id}  {a.created_at.astimezone():%Y-%m-%d %H:%M}  {_state(a):<31} {a.title}" for a in assets)
    answer(assets, lines, as_json)


def _state(asset: Asset) -> str:
    if asset.state not in BUSY and asset.state != State.UPLOADING:
        return f"{asset.state}: {asset.error.code}" if asset.error else asset.state
    return f"{asset.state} {asset.progress:.0%} {_eta(asset.eta_seconds)}".rstrip()


def _eta(seconds: float | None) -> str:
    return "" if seconds is None else f"ETA {timedelta(seconds=round(seconds))}"


@contextmanager
def bar() -> Iterator[Callable[[str, float, float | None], None]]:
    """Gives a function to call with a label, the fraction done and the seconds left."""
    if not sys.stderr.isatty():
        say = functools.lru_cache(1)(lambda text: print(printable(text), file=sys.stderr))  # not twice in a row
        yield lambda text, done, seconds_left: say(text)
        return
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[eta]}"))
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as progress:
        task = progress.add_task("", total=1, eta="")
        yield lambda text, done, left: progress.update(
            task, description=printable(text), completed=done, eta=_eta(left)
        )


@contextmanager
def upload_bar(name: str, size: int) -> Iterator[Callable[[int], None]]:
    clock = asyncio.get_running_loop().time
    started = clock()
    with bar() as update:
        yield lambda sent: update(f"uploading {name}", sent / size, (clock() - started) * (size - sent) / sent)


async def follow(changes: AsyncGenerator[Asset], until: Callable[[Asset], bool]) -> Asset:
    """With a progress bar."""
    with bar() as update:
        async with aclosing(changes):
            async for asset in changes:
                if until(asset):
                    break
                label = f"{asset.state}: {asset.notice}" if asset.notice else asset.state
                update(label, asset.progress, asset.eta_seconds)
    return asset
