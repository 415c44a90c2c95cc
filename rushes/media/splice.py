"""Joining the takes of a live stream into one MPEG-TS whose clock never jumps.

It reads only what ffmpeg writes with `OUTPUT`: the leading stream (the picture, if there is one) comes first,
each PES packet holds one frame and lies in one piece, and they are in the order of their decoding times.
"""

from dataclasses import dataclass, field

from rushes.media.packets import LONG_GAP, MPEG_WRAP
from rushes.model.base import Model
from rushes.model.errors import Code, RushesError

OUTPUT = [
    *("-c", "copy", "-copyinkf", "-map_metadata", "-1", "-avoid_negative_ts", "disabled"),
    # With any delay, it would gather frames of sound in one PES packet. The offset keeps times above zero.
    *("-f", "mpegts", "-muxdelay", "0", "-output_ts_offset", "10", "-flush_packets", "1"),
]
PACKET = 188
CLOCK = 90_000
_LEAD_PID, _PMT_PID = 0x100, 0x1000
_PRIVATE_DATA = 6  # the stream type of a codec that MPEG-TS has no place for
_START = 10 * CLOCK  # of a recording; it leaves room for what is decoded before the first frame is shown
_BEFORE_START = 3600 * CLOCK
# Sound pauses for this long at a splice. The encoder would let a shorter pause pass, and be out of sync by it.
_BREATH = CLOCK // 16
_CROWD = 5  # frames in a row with one timestamp, which is what ffmpeg makes of a clock that was set back


class Position(Model):
    """How far a recording has come, on its own clock."""

    shown: int = 0  # the latest presentation time of the leading stream; 0 before its first frame
    decoded: int = 0  # its last decoding time
    step: int = 0  # between its last two frames
    heard: int = 0  # the latest time of the other streams
    shift: int | None = None  # from the stream's clock; None until the next keyframe, where it is set anew
    codec: int = 0
    gaps: int = 0

    @property
    def seconds(self) -> float:
        return max(0, self.shown + self.step - _START) / CLOCK


@dataclass
class _Frame:
    """A PES packet, with the tables in front of it."""

    leads: bool
    key: bool
    pts: int
    dts: int
    packets: bytearray = field(repr=False)
    start: int  # of the PES packet within `packets`


class Splicer:
    """For the output of one ffmpeg. What it gives back always ends with whole frames, none of them missing."""

    def __init__(self, position: Position, seconds: float) -> None:
        self.position, self._limit = position, seconds  # `position` is that of what was given back
        self._ahead = position  # with what is held
        self._floor = position.heard + CLOCK // 1000  # the same sound, offered again, can be stamped a tick apart
        self._unread, self._tables = bytearray(), bytearray()
        self._open: _Frame | None = None
        self._held: list[_Frame] = []
        self._ready = bytearray()
        self._codec = self._crowd = 0

    @property
    def full(self) -> bool:
        return self.position.seconds >= self._limit

    def add(self, data: bytes) -> bytes:
        unread = self._unread + data
        end = len(unread) - len(unread) % PACKET
        self._unread = unread[end:]
        for at in range(0, end, PACKET):
            self._read(unread[at : at + PACKET])
        ready, self._ready = self._ready, bytearray()
        return bytes(ready)

    def finish(self, cut_sound: bool) -> bytes:
        """The rest, of input that is known to be whole. Cut the sound with the picture if it will be offered again."""
        self._close()
        if cut_sound:
            end = self._ahead.shown + self._ahead.step
            self._held = [frame for frame in self._held if frame.leads or frame.pts < end]
        self._release()
        return self.add(b"")

    def _read(self, packet: bytearray) -> None:
        pid = (packet[1] & 0x1F) << 8 | packet[2]
        if not _LEAD_PID <= pid < _PMT_PID:
            if pid == _PMT_PID and packet[1] & 0x40:
                self._codec = packet[17 + packet[16]]  # past the programme's descriptors
            self._tables += packet
        elif packet[1] & 0x40:
            self._close()
            pes = _payload(packet)
            pts = _time(packet, pes + 9)
            dts = _time(packet, pes + 14) if packet[pes + 7] & 0x40 else pts
            picture = packet[pes + 3] >> 4 == 0xE
            if picture and self._codec == _PRIVATE_DATA:
                raise RushesError(Code.UNDECODABLE, "The stream's codec cannot be recorded. Send H.264 or HEVC.")
            key = not picture or bool(_flags(packet) & 0x40)
            self._open = _Frame(pid == _LEAD_PID, key, pts, dts, self._tables + packet, len(self._tables))
            self._tables = bytearray()
        elif self._open:
            self._open.packets += packet

    def _close(self) -> None:
        frame, self._open = self._open, None
        if frame and not self.full and (self._place_lead(frame) if frame.leads else self._place_other(frame)):
            assert self._ahead.shift is not None
            _retime(frame, self._ahead.shift)
            self._held.append(frame)

    def _place_lead(self, frame: _Frame) -> bool:
        at = self._ahead
        if at.shift is not None:
            step = _moved(frame.dts, at.shift) - at.decoded
            if not 0 < step <= max(0, at.heard - at.decoded) + LONG_GAP * CLOCK:
                self._release()
                at = self._ahead = self._ahead.replace(shift=None)
        if at.shift is None:
            return frame.key and self._splice(frame)
        self._crowd = self._crowd + 1 if step == 1 else 0
        if self._crowd == _CROWD:
            raise RushesError(Code.SOURCE_UNREACHABLE, "The stream's clock was set back.")
        pts = _moved(frame.pts, at.shift)
        if pts > at.shown and not self._crowd:  # no frame that is shown before those held can follow
            self._release()
        self._ahead = self._ahead.replace(shown=max(pts, at.shown), decoded=at.decoded + step, step=step)
        return not self.full

    def _splice(self, frame: _Frame) -> bool:
        """The keyframe comes one frame after the last one, so that both takes lie on one grid."""
        at, delay = self._ahead, (frame.pts - frame.dts) % MPEG_WRAP
        if at.codec not in (0, self._codec):
            raise RushesError(Code.SOURCE_REFUSED, "The stream came back with another codec.")
        step = at.step or CLOCK // 30
        pts = at.shown + step * max(1, (at.decoded + delay - at.shown) // step + 1) if at.shown else _START
        self._floor = max(pts, at.heard + _BREATH) if at.shown else pts
        self._ahead = at.replace(
            shown=pts,
            decoded=pts - delay,
            shift=(pts - frame.pts) % MPEG_WRAP,
            codec=self._codec,
            gaps=at.gaps + bool(at.shown),
        )
        return True

    def _place_other(self, frame: _Frame) -> bool:
        at = self._ahead
        if at.shift is None:
            return False
        pts = _moved(frame.pts, at.shift)
        if not self._floor <= pts <= max(at.shown, at.heard) + LONG_GAP * CLOCK:
            return False
        self._ahead = at.replace(heard=max(at.heard, pts))
        return True

    def _release(self) -> None:
        if self._held and not self.full:
            heard = max([self.position.heard, *(frame.pts for frame in self._held if not frame.leads)])
            self.position = self._ahead = self._ahead.replace(heard=heard)
            self._ready += b"".join(frame.packets for frame in self._held)
        self._held = []


def _moved(time: int, shift: int) -> int:
    return (time + shift + _BEFORE_START) % MPEG_WRAP - _BEFORE_START


def _retime(frame: _Frame, shift: int) -> None:
    data, at = frame.packets, frame.start
    frame.pts, frame.dts = _moved(frame.pts, shift), _moved(frame.dts, shift)
    first = data[at : at + PACKET]
    pes = at + _payload(first)
    for offset, time in ((9, frame.pts), (14, frame.dts))[: 2 if data[pes + 7] & 0x40 else 1]:
        bits = (data[pes + offset] & 0xF0) << 32 | time >> 30 << 33 | (time >> 15 & 0x7FFF) << 17 | (time & 0x7FFF) << 1
        data[pes + offset : pes + offset + 5] = (bits | 0x100010001).to_bytes(5)
    if _flags(first) & 0x10:  # the programme's clock
        clock = int.from_bytes(data[at + 6 : at + 11])
        data[at + 6 : at + 11] = (((clock >> 7) + shift) % MPEG_WRAP << 7 | clock & 0x7F).to_bytes(5)


def _flags(packet: bytearray) -> int:
    """Of the adaptation field."""
    return packet[5] if packet[3] & 0x20 and packet[4] else 0


def _payload(packet: bytearray) -> int:
    return 5 + packet[4] if packet[3] & 0x20 else 4


def _time(packet: bytearray, at: int) -> int:
    bits = int.from_bytes(packet[at : at + 5])
    return (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF
