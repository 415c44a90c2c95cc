"""The `rushes` command, in real processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.children import die_with_parent

RUSHES = Path(sys.executable).with_name("rushes")


class Processes:
    def __init__(self, home, **environment):
        self.home = home
        self.environment = {**os.environ, "RUSHES_HOME": str(home), **environment}
        self._started = []

    def run(self, *words, status=0, stdin="", **environment):
        done = subprocess.run(
            [RUSHES, *map(str, words)], env=self.environment | environment, capture_output=True, text=True, input=stdin
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def start(self, *words, **environment):
        log = self.home.parent / f"{words[0]}-{len(self._started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [RUSHES, *map(str, words)],
                env=self.environment | environment,
                stdout=subprocess.PIPE,
                stderr=file,
                text=True,
                preexec_fn=die_with_parent(),
            )
        process.log = log
        self._started.append(process)
        return process

    def up(self, *words):
        process = self.start("up", "--port", "0", "--json", *words)
        process.stack = json.loads(process.stdout.readline() or process.log.read_text())
        return process

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()
