"""Assets on a terminal. Results go to stdout, and progress to stderr."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from rushes.cli.frame import printable
from rushes.model.asset import Asset
from rushes.model.state import BUSY, State


def show(asset: Asset, as_json: bool) -> None:
    if as_json:
        print(asset.model_dump_json(indent=2))
        return
    rows = [("id", asset.id), ("title", asset.title), ("state", _state(asset))]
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
    for name, value in rows:
        if value:
            print(f"{name:<11}{printable(value)}")


def show_list(assets: Sequence[Asset], as_json: bool) -> None:
    if as_json:
        print(json.dumps([asset.model_dump(mode="json") for asset in assets], indent=2))
        return
    for asset in assets:
        when = asset.created_at.astimezone().strftime("%Y-%m-%d %H:%M")
        print(f"{asset.id}  {when}  {_state(asset):<28}{printable(asset.title)}")


def _state(asset: Asset) -> str:
    if asset.state not in BUSY and asset.state != State.UPLOADING:
        return asset.state
    return f"{asset.state} {asset.progress:.0%} {_eta(asset.eta_seconds)}".rstrip()


def _eta(seconds: float | None) -> str:
    return "" if seconds is None else f"ETA {timedelta(seconds=round(seconds))}"


@contextmanager
def bar() -> Iterator[Callable[[str, float, float | None], None]]:
    """Gives a function to call with a label, the fraction done and the seconds left."""
    from rich.console import Console  # slow to import, and most commands show no bar
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[eta]}"))
    said = ""
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("", total=1, eta="")

        def update(text: str, done: float, seconds_left: float | None) -> None:
            nonlocal said
            progress.update(task, description=printable(text), completed=done, eta=_eta(seconds_left))
            if text != said and not console.is_terminal:
                print(printable(said := text), file=sys.stderr)

        yield update


@contextmanager
def upload_bar(name: str, size: int) -> Iterator[Callable[[int], None]]:
    clock = asyncio.get_running_loop().time
    started = clock()
    with bar() as update:
        yield lambda sent: update(f"uploading {name}", sent / size, (clock() - started) * (size - sent) / sent)


async def follow(
    get: Callable[[], Awaitable[Asset]],
    until: Callable[[Asset], bool],
    changed: asyncio.Event | None = None,
) -> Asset:
    """Poll, with a progress bar. If something sets `changed` whenever the asset does, polls can be rare."""
    clock = asyncio.get_running_loop().time
    began = clock()
    if until(asset := await get()):
        return asset
    with bar() as update:
        while True:
            update(
                f"{asset.state}: {asset.notice}" if asset.notice else asset.state,
                asset.progress,
                asset.eta_seconds,
            )
            # Each look takes CPU from the encoders, so they come often only near the end. The ETA lags a second.
            soon = (clock() - began) / 20 if asset.eta_seconds is None else max(0, asset.eta_seconds - 1) / 4
            if changed:
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await changed.wait()
                changed.clear()
            else:
                await asyncio.sleep(min(1, 0.05 + soon))
            if until(asset := await get()):
                return asset
