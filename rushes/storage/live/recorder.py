"""Recording until there is a reason to end, over as many connections as it takes."""

import asyncio
import time
from collections.abc import Callable

import structlog

from rushes.media.runner import Runner
from rushes.model.asset import Intake
from rushes.model.errors import Code, RushesError
from rushes.model.recording import Ending, Recorded
from rushes.storage.guard import Guard
from rushes.storage.live.address import Address, stream_address
from rushes.storage.live.hls import follow_hls
from rushes.storage.live.pulling import pull_rtmp, pull_srt
from rushes.storage.live.tape import Over, Tape
from rushes.storage.source import Source

log = structlog.get_logger()
# A stream that is off air looks like any of these.
_AWAY = (Code.SOURCE_UNREACHABLE, Code.SOURCE_NOT_FOUND, Code.SOURCE_REFUSED)
# These would fail the asset, and what it has recorded could not be had again.
_UNFIT = (Code.UNDECODABLE, Code.ENCRYPTED)
_LONGEST_PAUSE = 2  # seconds between attempts to connect


async def record(
    source: Source, intake: Intake, guard: Guard, runner: Runner, on_progress: Callable[[float], None]
) -> Recorded:
    """Go on from what is stored. When it is cancelled, it first stores what it has."""
    terms = intake.recording
    assert intake.link and terms
    tape = await Tape.open(source, intake, lambda mark: on_progress(mark.seconds / terms.limit))
    ending: Ending = "stopped"
    if not intake.uploaded:
        address = stream_address((await source.store.get(intake.link)).decode(), guard)
        tape.tune(address)
        try:
            ending = await _keep_connected(address, guard, runner, tape, terms.wait_seconds)
        except RushesError as error:
            if error.code != Code.WRONG_OFFSET:
                raise
            raise RushesError(Code.WORKER_LOST, "An earlier attempt was still recording.") from None
    if ending == "quota" and not tape.mark.seconds:
        raise RushesError(Code.QUOTA_EXCEEDED)
    return Recorded(
        ending=ending, seconds=round(tape.mark.seconds, 3), gaps=tape.mark.gaps, size=await source.received()
    )


async def _keep_connected(address: Address, guard: Guard, runner: Runner, tape: Tape, patience: float) -> Ending:
    lost_at, cause = time.monotonic(), ""
    while True:
        before = tape.mark
        try:
            await _take(address, guard, runner, tape)
        except Over as over:
            return over.ending
        except RushesError as error:
            if error.code not in _AWAY and not (error.code in _UNFIT and tape.mark.seconds):
                raise
            if tape.mark is not before or error.message != cause:
                log.info("the stream is away", cause=error.message, seconds=tape.mark.seconds)
            cause = error.message
        finally:
            await tape.flush()
        lost_at = lost_at if tape.mark is before else time.monotonic()
        if (away := time.monotonic() - lost_at) >= patience:
            if not tape.mark.seconds:
                raise RushesError(Code.SOURCE_NOT_FOUND, f"No stream came within {patience:g} s. {cause}")
            return "gone"
        await asyncio.sleep(min(_LONGEST_PAUSE, 0.2 + away / 10))


async def _take(address: Address, guard: Guard, runner: Runner, tape: Tape) -> None:
    if address.scheme.startswith("http"):
        await follow_hls(address.url, guard, runner, tape)
    else:
        await (pull_srt if address.scheme == "srt" else pull_rtmp)(address, guard, runner.ffmpeg, tape)
