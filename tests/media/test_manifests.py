import re

import pytest

from tests.support import judge
from tests.support.clips import X264, pattern, tone
from tests.support.tools import ffprobe


def rates(playlist):
    """Peak and average, over the segments long enough to count."""
    segments = [
        (float(seconds), 8 * (playlist.parent / name).stat().st_size)
        for seconds, name in re.findall(r"#EXTINF:([\d.]+),\n(.*)", playlist.read_text())
    ]
    target = int(re.search(r"TARGETDURATION:(\d+)", playlist.read_text())[1])
    assert all(round(seconds) <= target for seconds, _ in segments)
    peak = max(bits / seconds for seconds, bits in segments if seconds >= target / 2)
    return peak, sum(bits for _, bits in segments) / sum(seconds for seconds, _ in segments)


async def test_bandwidth_is_measured_and_follows_the_content_under_a_cap(make, transcode):
    burst = "-f lavfi -i \"color=gray:s=320x180:r=30:d=24,noise=alls=60:allf=t:enable='between(t,12,18)'\""
    source = make("burst.mp4", burst, tone(24), X264, "-crf 30")
    result = await transcode(source, video={"rungs": [{"size": 180, "max_kbps": 400}]})
    [variant] = judge.tags(result / "master.m3u8", "STREAM-INF")
    (peak, average), (sound_peak, sound_average) = rates(result.rungs[0]), rates(result.sound)
    assert int(variant["BANDWIDTH"]) == pytest.approx(peak + sound_peak, rel=0.01)
    assert int(variant["AVERAGE-BANDWIDTH"]) == pytest.approx(average + sound_average, rel=0.01)
    assert 2 * average < peak < 400_000 * 1.5  # the cap, and its two-second buffer spent within one segment


async def test_codecs_match_the_init_segments(make, transcode):
    source = make("silent_1080p60.mp4", pattern("1920x1080", 60, 0.2), X264)
    rungs = [1080, {"size": 360, "codec": "hevc"}, {"size": 180, "codec": "av1"}]
    result = await transcode(source, video={"rungs": rungs})
    h264, hevc, av1 = (ffprobe(rung)["streams"][0] for rung in result.rungs)
    expected = [f"avc1.6400{h264['level']:02x}", f"hvc1.1.6.L{hevc['level']}.90", f"av01.0.{av1['level']:02d}M.08"]
    assert (h264["profile"], h264["level"]) == ("High", 42)
    assert [variant["CODECS"] for variant in judge.tags(result / "master.m3u8", "STREAM-INF")] == expected
    assert re.findall(r'codecs="([^"]*)"', (result / "manifest.mpd").read_text()) == expected
    assert "AUDIO" not in (result / "master.m3u8").read_text()
