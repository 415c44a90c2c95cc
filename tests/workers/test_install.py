"""Rushes installed as users install it, away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import judge

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def test_a_wheel_built_from_a_git_url_publishes(rushes, clip, tmp_path):
    def run(*words, cwd=tmp_path):
        done = subprocess.run(words, cwd=cwd, env=rushes.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    # A repository of the working tree, so that what is not committed yet is tested too.
    shutil.copytree(ROOT, tmp_path / "repo", ignore=shutil.ignore_patterns(".*", "node_modules", "out", "tests"))
    for words in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
        run("git", *words.split(), cwd=tmp_path / "repo")
    run(UV, "venv", "--python", sys.executable, "env")
    url = f"git+file://{tmp_path}/repo"
    run(UV, "pip", "install", "--python", "env", "--constraint", ROOT / "requirements.lock", url)
    shutil.rmtree(tmp_path / "repo")

    assert json.loads(run("env/bin/rushes", "run", clip, "--approve", "--json"))["state"] == "published"
    assert judge.frame_numbers(tmp_path / "out/master.m3u8") == list(range(60))
