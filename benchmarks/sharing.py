"""`make bench-sharing`: the `efficient` profile with and without a shared analysis. Arguments name the clips."""

import math
import sys
from functools import partial

from benchmarks import sources
from benchmarks.compare import judged, run_rushes, warm_stack
from rushes.model.profile import named_profile


def bytes_at(vmaf, size, one, other):
    """What a rung would take for this score, on the line through two runs."""
    along = (vmaf - one.vmaf[size]) / (other.vmaf[size] - one.vmaf[size])
    return one.bytes[size] * math.pow(other.bytes[size] / one.bytes[size], along)


def main(names):
    with warm_stack() as (rushes, stack, folder):
        video = named_profile("efficient", folder).video
        for name in names:
            clip = sources.CLIPS[name]()
            run = partial(run_rushes, rushes, stack, clip, folder, preset=video.preset)
            better, alone, shared = (
                judged(run(crf=crf, shared_analysis=on), clip)
                for crf, on in ((video.crf - 2, False), (video.crf, False), (video.crf, True))
            )
            equal = sum(bytes_at(shared.vmaf[size], size, alone, better) for size in clip.rungs)
            print(
                f"{name}: {alone.cpu:.1f} CPU-s alone and {shared.cpu:.1f} shared, {shared.cpu / alone.cpu:.2f}x;",
                f"{sum(shared.bytes.values()) / equal:.2f}x the bytes at equal VMAF;",
                "VMAF by rung",
                *(f"{shared.vmaf[size] - alone.vmaf[size]:+.1f}" for size in clip.rungs),
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:] or sources.CLIPS)
