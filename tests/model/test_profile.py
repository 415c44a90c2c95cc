import pytest
import yaml

from rushes.model.errors import RushesError
from rushes.model.profile import Profile, load_profile
from tests.support.manual import example

EXAMPLES = [
    example("profiles.md", "rungs: [720, 480, 360]"),
    example("profiles.md", "chunk_seconds"),
    example("profiles.md", "codec: hevc"),
    example("profiles.md", "logo.png"),
]


def test_the_manual_shows_every_field_with_its_default():
    shown, defaults = yaml.safe_load(EXAMPLES[1]), Profile().model_dump()
    assert Profile.model_validate(shown) == Profile()
    assert shown.keys() == defaults.keys()
    assert all(shown[part].keys() == defaults[part].keys() for part in ("video", "audio", "music", "trim"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_manuals_examples_load_however_they_are_saved(tmp_path, encoding):
    (tmp_path / "logo.png").write_bytes(b"picture")
    for text in EXAMPLES:
        (tmp_path / "plain.yaml").write_text(text)
        (tmp_path / "saved.yaml").write_text(text, encoding, newline="\r\n")
        assert load_profile(tmp_path / "saved.yaml") == load_profile(tmp_path / "plain.yaml")
    assert load_profile(tmp_path / "saved.yaml").watermark.image == "data:;base64,cGljdHVyZQ=="


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video: {rung: [720]}", "video.rung"),
        ("video: {rungs: []}", "video.rungs"),
        ("trim: {start: 5, end: 2}", "end must come after start"),
        ("watermark: {image: gone.png}", "watermark.image"),
        ("video:\n\trungs: [720]", "line 2"),
        ("video: {crf: 20}\nvideo: {rungs: [720]}", "line 2: video is there twice"),
        ("pool: 2030-02-30", "a.yaml: day"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(RushesError, match=cause):
        load_profile(tmp_path / "a.yaml")
