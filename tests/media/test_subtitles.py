from fractions import Fraction

import pytest

from rushes.media.subtitles import Cue, read_cues, write_vtt
from rushes.model.errors import RushesError
from tests.support import judge
from tests.support.clips import X264, pattern

SRT = (
    "1\n00:00:01,000 --> 00:00:02,500\n<i>Hej</i> då\n1984\n\n2\n00:00:03,000 --> 00:00:09,000\na < b > c & <script>\n"
)
CUES = [Cue(1, Fraction(5, 2), "<i>Hej</i> då\n1984"), Cue(3, 9, "a &lt; b &gt; c &amp; &lt;script&gt;")]


@pytest.mark.parametrize(
    "text",
    [
        SRT,
        "\ufeff" + SRT.replace("\n", "\r\n"),
        SRT.replace("\n", "\r"),
        "\n\n" + SRT.replace("\n", "  \n") + "\n\n",
        SRT.replace(",", ".").replace("00:00:", "0:0:").replace(".500", ".5"),
        SRT.replace("\n\n", "\n\n\n").replace("<i>", '{\\an8}<font color="red"><I>').replace("då", "då</font>"),
        write_vtt(CUES),
        write_vtt(CUES).replace("\n00:00:", "\nNOTE a remark\n\nname\n00:").replace("<i>", "<v Ann><i>"),
    ],
)
def test_files_as_people_save_them_give_the_same_cues(text):
    assert read_cues(text) == CUES


def test_webvtt_keeps_its_placing():
    assert read_cues("WEBVTT\n\n00:01.000 --> 00:02.000 line:0 align:start\nTop")[0].settings == "line:0 align:start"


def test_text_that_looks_like_a_time_is_text():
    assert read_cues(SRT.replace("1984", "10:30 -> 11:00 Coffee"))[0].text.endswith("10:30 -&gt; 11:00 Coffee")


def test_a_broken_time_names_its_line():
    with pytest.raises(RushesError, match="Line 7"):
        read_cues(SRT.replace("00:00:09,000", "nine"))


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "srt"), ("a.mkv", "ass"), ("a.mp4", "mov_text")])
async def test_embedded_and_sent_subtitles_follow_the_trim(make, transcode, tmp_path, name, codec):
    plain = SRT.replace("a < b > c & <script>", "Bye").replace("09,000", "04,000")
    (tmp_path / "a.srt").write_text(plain)
    source = make(name, pattern(seconds=4), f"-i a.srt -c:s {codec} -metadata:s:s:0 language=swe", X264)
    result = await transcode(source, [{"text": SRT, "language": "pt-br"}], trim={"start": 2})
    renditions = judge.tags(result / "master.m3u8", "MEDIA")
    assert [(each["TYPE"], each["LANGUAGE"]) for each in renditions] == [("SUBTITLES", "sv"), ("SUBTITLES", "pt-BR")]
    first = Cue(0, Fraction(1, 2), CUES[0].text)
    assert read_cues((result / "subtitles/1.vtt").read_text()) == [first, Cue(1, 2, "Bye")]
    assert read_cues((result / "subtitles/2.vtt").read_text()) == [first, Cue(1, 2, CUES[1].text)]


async def test_picture_subtitles_are_named_as_left_out(make, transcode, tmp_path):
    # A PGS stream of one display set that shows nothing.
    composition = bytes.fromhex("014000b4 10 0000 80 00 00 00")
    segments = [
        b"PG" + bytes(8) + bytes([kind, 0, len(body)]) + body for kind, body in ((0x16, composition), (0x80, b""))
    ]
    (tmp_path / "a.sup").write_bytes(b"".join(segments))
    result = await transcode(make("a.mkv", pattern(), "-f sup -i a.sup -map 0 -map 1 -c:s copy", X264))
    assert result.notes == ("Subtitle track 1 (hdmv_pgs_subtitle) was left out: it is not text.",)
