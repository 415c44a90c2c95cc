"""What every command shares: its options, its event loop, and how it ends in an error."""

import asyncio
import functools
import gc
import json
import sys
from collections.abc import Callable, Coroutine, Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from pydantic_core import to_jsonable_python

from rushes.model.errors import Code, RushesError
lazy from rushes.client import AsyncClient

FAILED, USAGE, REJECTED, INTERRUPTED = 1, 2, 3, 130

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
AssetId = Annotated[str, typer.Argument(metavar="ID")]
ProfileOption = Annotated[str, typer.Option("--profile", metavar="NAME|FILE", help="How to encode.")]
Meta = Annotated[list[str] | None, typer.Option("--meta", metavar="NAME=VALUE", help="Can be repeated.")]
ExternalId = Annotated[str | None, typer.Option(help="Your own id for the asset.")]
Priority = Annotated[int, typer.Option(min=1, max=5, help="1 goes first; 5 is idle work.")]
StoreName = Annotated[str | None, typer.Option(help="One of the tenant's named stores.")]
Reason = Annotated[str, typer.Option(help="For the audit trail.")]
ReasonCode = Annotated[str, typer.Option(metavar="CODE", help="One of those that `rushes policy` shows.")]
Sha256 = Annotated[str | None, typer.Option(metavar="HEX", help="What the source must hash to.")]
Md5 = Annotated[str | None, typer.Option(metavar="HEX", help="What the source must hash to.")]
SubtitleFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--subtitles",
        exists=True,
        dir_okay=False,
        help="An SRT or WebVTT file, with its language in its name: talk.en.srt. Can be repeated.",
    ),
]


def command[**P](function: Callable[P, Coroutine[Any, Any, int | None]]) -> Callable[P, None]:
    """The coroutine's result is the exit status."""

    async def started(*args: P.args, **kwargs: P.kwargs) -> int | None:
        # A command begins with imports, which make no garbage. Looking for some would take a sixth of a short one.
        gc.disable()
        asyncio.get_running_loop().call_later(1, _collect_from_now_on)
        return await function(*args, **kwargs)

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            status = asyncio.run(started(*args, **kwargs))
        except RushesError as error:
            print(f"Error: {printable(error.message)}", file=sys.stderr)
            if kwargs.get("as_json"):
                print(json.dumps({"error": {"code": error.code, "message": error.message}}))
            status = USAGE if error.code in (Code.INVALID_REQUEST, Code.BAD_SUBTITLES) else FAILED
        except KeyboardInterrupt, asyncio.CancelledError:
            status = INTERRUPTED
        finally:
            _collect_from_now_on()
        raise typer.Exit(status or 0)

    return run


def _collect_from_now_on() -> None:
    gc.freeze()
    gc.enable()


def connect() -> AsyncClient:
    return AsyncClient()


def answer(document: object, lines: Iterable[str], as_json: bool) -> None:
    """A command's result, as one JSON document or for a person."""
    for text in [json.dumps(to_jsonable_python(document), indent=2)] if as_json else map(printable, lines):
        print(text)


def indented(value: object) -> list[str]:
    return json.dumps(value, indent=2, ensure_ascii=False).split("\n")


def metadata_from(pairs: list[str] | None) -> dict[str, str]:
    if bare := [pair for pair in pairs or () if "=" not in pair]:
        raise RushesError(Code.INVALID_REQUEST, f"--meta {bare[0]}: write it as NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs or ())


def moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except ValueError, OverflowError:
        raise RushesError(Code.INVALID_REQUEST, f"{text}: write a time as 2030-01-31T14:00+01:00.") from None


def printable(text: str) -> str:
    """A stranger's text must not steer the terminal."""
    return "".join(char if char.isprintable() else "\ufffd" for char in text)
