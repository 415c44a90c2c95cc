"""An MP4's packets are indexed with no trial decode, which must change nothing."""

import struct

import pytest

from rushes.media import packets
from tests.media.test_sound import assert_in_sync
from tests.support import judge
from tests.support.clips import X264, beeping, flashing, numbered, tone


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fragments.mp4", f"{X264} -g 10 -movflags frag_keyframe+empty_moov+negative_cts_offsets"),
        ("mpeg2.mov", "-c:v mpeg2video -bf 2 -c:a pcm_s16le"),
        ("mpeg4.mp4", "-c:v mpeg4 -bf 2 -c:a libmp3lame"),
        ("hevc.mp4", "-c:v libx265 -preset ultrafast -x265-params log-level=none -c:a ac3"),
    ],
)
async def test_the_plan_is_the_same_as_with_one(make, transcode, monkeypatch, name, options):
    source, video = make(name, numbered(25, 2), tone(2), options), {"segment_seconds": 1, "chunk_seconds": 1}
    quick = await transcode(source, plan_only=True, video=video)
    monkeypatch.setattr(packets, "UNTRIED", {})
    assert quick == await transcode(source, plan_only=True, video=video)


async def test_an_mpeg_stream_in_a_quicktime_wrapper(make, transcode, tmp_path):
    def box(kind, body):
        return struct.pack(">I4s", 8 + len(body), kind) + body

    stream = make("a.mpg", numbered(25, 2), tone(2), "-c:v mpeg2video -q:v 2 -bf 2").read_bytes()
    header = box(b"ftyp", b"qt  " + bytes(4)) + box(b"moov", box(b"hdlr", bytes(4) + b"mhlrMPEG" + bytes(12)))
    (source := tmp_path / "a.mov").write_bytes(header + box(b"mdat", stream))
    result = await transcode(source, video={"rungs": [180]})
    assert (result.facts.container, result.facts.sound_tracks) == ("mpeg", ("und",))
    assert judge.frame_numbers(result.rungs[0]) == list(range(50))


@pytest.mark.parametrize("codec", ["aac", "libmp3lame", "ac3"])
async def test_sound_whose_description_has_no_channels_or_rate(make, transcode, codec):
    source = make("a.mp4", flashing(10, 2), beeping(2, 44100), X264, f"-c:a {codec}")
    data = bytearray(source.read_bytes())
    entry = data.rindex(b"stsd") + 12
    data[entry + 24 : entry + 26], data[entry + 32 : entry + 36] = bytes(2), bytes(4)
    source.write_bytes(data)
    assert_in_sync(await transcode(source, video={"passthrough": False}), range(2))
