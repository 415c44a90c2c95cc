"""Captions and labels from the smallest real models, loaded from the hub by name."""

import os
import shutil
import subprocess
from importlib.util import find_spec

import pytest

from rushes.media.subtitles import read_cues
from rushes.model.errors import Code
from rushes.model.state import State
from tests.support import clips
from tests.support.manual import example, search_path
from tests.support.stack import program, refusal, running_stack
from tests.support.tools import need

pytestmark = pytest.mark.timeout(600)  # the first run fetches them


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    need(find_spec("transformers") and find_spec("torch"), "the models extra, which `make models` installs")
    home = tmp_path_factory.mktemp("home")
    models = "{speech: openai/whisper-tiny, labels: microsoft/resnet-18, env: {OMP_NUM_THREADS: '1'}}"
    (home / "rushes.yaml").write_text(f"models: {models}")
    async with running_stack(home, config=home / "rushes.yaml") as running:
        yield running


async def test_speech_becomes_a_draft_that_only_a_review_can_publish(stack, make, tmp_path):
    espeak = need(shutil.which("espeak-ng"), "espeak-ng on PATH")
    for name, words in (("a", "Good morning everyone."), ("b", "Thank you very much.")):
        subprocess.run([espeak, "-s", "140", "-w", tmp_path / f"{name}.wav", words], check=True)
    mix = '-filter_complex "[1]adelay=5s[a];[2]adelay=45s[b];[a][b]amix=duration=longest:normalize=0"'
    asset = await stack.published(make("talk.mp4", clips.pattern("96x64", 2, 50), "-i a.wav -i b.wav", mix, clips.X264))
    public = await stack.public_keys(asset)

    outcome = await stack.client.call("transcribe", asset_id=asset.id, timeout_seconds=500)
    assert (outcome.output["language"], outcome.files) == ("en", ("captions.en.vtt",))
    environment = os.environ | {"PATH": search_path(), "RUSHES_URL": stack.url, "RUSHES_TOKEN": stack.token}
    save, caption = example("understanding.md", "--save", ID=asset.id).splitlines()
    await program("sh", "-ec", save, env=environment, cwd=tmp_path)
    first, *_, last = cues = read_cues((tmp_path / "drafts/captions.en.vtt").read_text())
    assert "morning" in first.text.lower() and 4 < first.start < 5.5
    assert "thank you" in last.text.lower() and 45.5 < last.end < 50
    assert not [cue for cue in cues if cue.end > 10 and cue.start < 44]  # nothing is made of the silence
    assert [each.message for each in outcome.findings] == [cue.text.replace("\n", " ") for cue in cues]
    assert await refusal(stack.client.call("transcribe", {"language": "xx"}, asset.id)) == Code.BAD_INPUT

    assert await stack.public_keys(asset) == public
    await program("sh", "-ec", caption, env=environment, cwd=tmp_path)
    revised = await stack.reach(asset, State.IN_REVIEW)
    assert await stack.public_keys(asset) == public
    await stack.client.approve(asset.id, revised.revision)
    assert (await stack.reach(asset, State.PUBLISHED)).facts.subtitle_tracks == ("en",)


async def test_labels_follow_the_picture(stack, make):
    scenes = (
        "life=s=64x36:r=5:seed=1,scale=320:180:flags=neighbor,trim=end_frame=1,loop=14:1,setpts=N/5/TB,setsar=1[a];"
    )
    scenes += "smptebars=s=320x180:r=5:d=2[b];[a][b]concat,fps=5"
    asset = await stack.in_review(make("two.mp4", f'-f lavfi -i "{scenes}"', clips.X264))
    seen = await stack.client.call("label", {"threshold": 0.05}, asset.id, timeout_seconds=500)
    assert {(each.start, each.end) for each in seen.findings} == {(0, 3), (3, asset.facts.seconds)}
    best = max((each for each in seen.findings if not each.start), key=lambda each: each.score)
    assert best.message == "crossword puzzle, crossword"  # which is what a grid of black and white squares looks like
    warned = await stack.client.call("label", {"threshold": 0.05, "warn": [best.message]}, asset.id)
    assert [each for each in warned.findings if each.severity == "warning"] == [best.replace(severity="warning")]
    assert await refusal(stack.client.call("label", {"warn": ["nsfw"]}, asset.id)) == Code.BAD_INPUT
