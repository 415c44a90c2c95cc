"""The packet index: when each stream really has something, whatever the headers claim."""

from array import array
from collections.abc import Awaitable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from rushes.media.inputs import SEEK_BY_BYTES, UNTRIED, as_flags, guards
from rushes.media.probe import Probe, Stream
from rushes.media.runner import Runner
from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.tasks import together

MPEG_WRAP = 2**33
LONG_GAP = 10  # seconds; sound never pauses for that long
STEP_BACK = Fraction(1, 2)  # seconds; less than this is jitter


class Key(NamedTuple):
    packet: int  # its number in the run
    position: int


@dataclass
class Run:
    """Packets of one stream until its clock restarts. Times are in the stream's ticks, in decoding order."""

    position: int
    pts: array[int] = field(default_factory=lambda: array("q"))
    dts: array[int] = field(default_factory=lambda: array("q"))
    sizes: array[int] = field(default_factory=lambda: array("i"))
    keys: list[Key] = field(default_factory=list)
    leaps: list[Key] = field(default_factory=list)  # packets that come long after the one before
    hidden: set[int] = field(default_factory=set)  # packets that an edit list cuts
    last_duration: int = 0
    last_position: int = 0


class Packets:
    """What was seen of one stream."""

    def __init__(self, stream: Stream, wrap: int | None = None) -> None:
        self.stream, self.wrap = stream, wrap
        self.runs: list[Run] = []
        self.count = 0
        self.filled = 0  # the sum of the durations
        self.uneven = 0  # packets that do not start where the one before ended
        self.lacks_pts = False
        self.damaged_end = False
        self.changes_config = False
        self._video = stream.codec_type == "video"
        self._gap, self._back, self._slack = (
            int(seconds / stream.time_base) for seconds in (LONG_GAP, STEP_BACK, Fraction(3, 1000))
        )
        self._back = 0 if wrap else self._back  # in MPEG the decoding time is exact, and any step back is a splice
        self._position = 0

    def add(self, pts: int | None, dts: int | None, duration: int, size: int, position: int, flags: bytes) -> None:
        self.count += 1
        self.damaged_end = b"C" in flags
        self._position = max(position, self._position)
        if (clock := pts if dts is None else dts) is None:
            return
        run = self.runs[-1] if self.runs else None
        if self.wrap:  # the demuxer undoes a wrap only once, and only near the start
            clock += round((run.dts[-1] - clock) / self.wrap) * self.wrap if run else 0
            pts = pts if pts is None else pts + round((clock - pts) / self.wrap) * self.wrap
        step = clock - run.dts[-1] if run else 0
        # Without a decoding time, a step back is only the order of B-frames. In what an edit hides, it is a run-up.
        shown = dts is not None and b"D" not in flags
        went_back = run is not None and step < -self._back and shown and len(run.dts) > 2
        if run is None or went_back or (self.wrap and clock - run.dts[0] > self.wrap * 0.95):
            self.runs.append(run := Run(self._position))
        elif step > self._gap:
            run.leaps.append(Key(len(run.pts), self._position))
        if self._video and b"K" in flags:
            run.keys.append(Key(len(run.pts), position))
        if b"D" in flags:
            run.hidden.add(len(run.pts))
        else:
            self.filled += duration
        self.uneven += abs(step - run.last_duration) > self._slack
        self.lacks_pts |= pts is None
        run.pts.append(clock if pts is None else pts)
        run.dts.append(clock)
        run.sizes.append(size)
        run.last_duration, run.last_position = duration, self._position


class _Index:
    """Sorts ffprobe's lines by stream."""

    def __init__(self, probe: Probe) -> None:
        self._wrap = MPEG_WRAP if probe.container in SEEK_BY_BYTES else None
        self._known, self._seen = len(probe.streams), 0
        self.streams = {
            each.index: Packets(each, self._wrap) for each in probe.of_type("video") + probe.of_type("audio")
        }

    def add(self, lines: list[bytes]) -> None:
        streams = self.streams
        for line in lines:
            if b"Encryption info" in line:
                raise RushesError(Code.ENCRYPTED)
            # Side data adds fields and lines of its own after these.
            match line.split(b","):
                case [b"packet", stream, pts, dts, duration, size, position, flags, *rest]:
                    if (index := int(stream)) >= self._known and index not in streams:  # it begins after the headers
                        streams[index] = Packets(Stream(index=index, time_base=Fraction(1, 90_000)), self._wrap)
                    if not (packets := streams.get(index)):
                        continue
                    packets.add(
                        _number(pts), _number(dts), _number(duration) or 0, int(size), _number(position) or 0, flags
                    )
                    packets.changes_config |= b"New Extradata" in rest
        self._seen += len(lines)
        if self._seen > limits.PACKETS:
            raise RushesError(Code.OVER_LIMIT, f"The file has more than {limits.PACKETS:,} packets.")


async def read_packets(
    runner: Runner, url: str, headers: Awaitable[Probe], count: int | None = None, late: bool = False, mp4: bool = False
) -> tuple[dict[int, Packets], list[str]]:
    """Index the picture and sound streams in one pass, or their first packets. Also returns the demuxer's log.

    It starts at once, and keeps the lines that come before the `headers`.
    """
    early: list[bytes] = []
    index: _Index | None = None

    async def begin() -> _Index:
        nonlocal index
        index = _Index(await headers)
        index.add(early)
        return index

    entries = "packet=stream_index,pts,dts,duration,size,pos,flags:packet_side_data=side_data_type"
    options = {**guards(late=late), **(UNTRIED if mp4 else {}), "show_entries": entries, "of": "csv"}
    options |= {"read_intervals": f"%+#{count}"} if count else {}
    reading = runner.probe([*as_flags(options), url], lambda lines: index.add(lines) if index else early.extend(lines))
    done, result = await together(begin(), reading)
    return done.streams, result.log


def _number(text: bytes) -> int | None:
    return None if text == b"N/A" else int(text)
