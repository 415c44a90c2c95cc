"""`make bench-card`: a profile with `queue: gpu` against the same on the CPU, on a host with a card.

Arguments name the clips.
"""

import json
import sys
import time
from functools import partial

from benchmarks import sources
from benchmarks.compare import judged, row, run_rushes, steadied, warm_stack

CLIPS = sources.CLIPS | {"hands": lambda: sources.delivery("hands", 60, 30, 1080)}


def main(names):
    with warm_stack() as (rushes, stack, folder):
        deadline = time.monotonic() + 30
        while "the card passed the trial" not in stack.log.read_text():
            assert time.monotonic() < deadline, "No card passed the trial."
            time.sleep(0.1)
        for name in names:
            clip = CLIPS[name]()
            card, cores = (partial(run_rushes, rushes, stack, clip, folder, queue=queue) for queue in ("gpu", "cpu"))
            row(name, *steadied(judged(card(), clip), card, judged(cores(), clip), cores))
            plans = [json.loads(path.read_text()) for path in rushes.home.rglob("plan.json")]
            assert plans and all(
                (plan["profile"]["video"]["queue"] == "gpu") == (plan["video"]["device"] != "cpu") for plan in plans
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["camera", "hands", "concert"])
