"""`make histories`: run the scenarios, or those that are named, and keep their histories under this version."""

import asyncio
import json
import re
import socket
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from rushes.logs import configure_logs
from tests.replay.scenarios import SCENARIOS, config
from tests.support import clips
from tests.support.histories import rewritten
from tests.support.stack import eventually, running_stack
from workers.replay.histories import as_document, fetch_runs, write_document

HISTORIES = Path(__file__).with_name("histories")
# Replay needs none of these, and they name the machine, its folders or its processes.
_DROPPED = ("identity", "stackTrace", "workerVersion", "taskId", "deploymentVersion", "workerInstanceKey")


def scrubbed(document, home):
    host = re.escape(socket.gethostname())

    def change(text):
        text = re.sub(r'"stack_trace":"(?:[^"\\]|\\.)*"', '"stack_trace":""', text.replace(str(home), "HOME"))
        return re.sub(rf"(\d+@)?(?<![\w/+]){host}(?![\w/+=])", "host", text)

    return rewritten(document, change, _DROPPED)


async def record(stack, name, clip):
    found = await SCENARIOS[name](stack, clip)
    workflow_id = found if isinstance(found, str) else found.id

    async def at_rest():
        """The histories, once they have stayed the same for a moment."""
        before = await fetch_runs(stack.temporal, workflow_id)
        await asyncio.sleep(0.2)
        runs = await fetch_runs(stack.temporal, workflow_id)
        return runs == before and all(len(run.events) > 3 for run in runs) and runs

    return as_document(await eventually(at_rest))


async def main(names):
    if unknown := set(names) - set(SCENARIOS):
        sys.exit(f"There is no scenario {', '.join(unknown)}.")
    configure_logs("critical")
    (folder := HISTORIES / version("rushes")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        clip = clips.maker(home)("clip.mp4", clips.pattern(seconds=2), clips.tone(2), clips.X264, "-g 30")
        (home / "config.yaml").write_text(json.dumps(config(home)))
        # Five slots make a round of chunks large enough for a child workflow.
        settings = {"config": home / "config.yaml", "allow_networks": "127.0.0.1/32", "slots": 5, "host": "host"}
        async with running_stack(home, **settings) as stack:
            for name in names or SCENARIOS:
                began = time.monotonic()
                document = await record(stack, name, clip)
                write_document(scrubbed(document, home), folder / f"{name}.json.gz")
                print(f"{name}: {len(document['runs'])} runs, {time.monotonic() - began:.1f} s", flush=True)
    for path in folder.iterdir():
        if path.name.removesuffix(".json.gz") not in SCENARIOS:
            path.unlink()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
