"""What a video's sound and music have in common: the stereo mix and the loudness."""

import re
from collections.abc import Callable

from rushes.media.filters import Node
from rushes.media.runner import Runner
from rushes.model.plan import SoundPlan

_TRUE_PEAK = -1.0  # dBTP, as EBU R128 asks
_SILENCE = -70.0  # LUFS


def out_channels(sound: SoundPlan) -> int:
    return min(sound.channels, 2)


def with_mixer(outputs: Node, sound: SoundPlan, sample_rate: int, endless: bool = False) -> list[str]:
    """The arguments for `outputs`, with the mix to one or two channels as a graph of its own in front.

    ffmpeg rebuilds a graph when its input changes format, as when a broadcast goes from stereo to 5.1.
    This way it rebuilds only the mixer, and the filters behind it keep count of their samples.
    With `endless`, silence follows the sound. Only the first graph can add it: the second ends with its input.
    """
    layout = "stereo" if out_channels(sound) == 2 else "mono"
    # Beyond 7.1 there is no agreed layout, and the first pair is the programme.
    first_pair = "pan=stereo|c0=c0|c1=c1," if sound.channels > 8 else ""
    stream = f"[0:{sound.feed.selector}]"
    # rematrix_maxval scales the mix so that it cannot clip.
    mixer = f"{stream}{first_pair}aresample={sample_rate}:rematrix_maxval=1:ochl={layout}:osf=fltp"
    mixer += ",apad[mixed]" if endless else "[mixed]"
    arguments: list[str] = outputs.get_args()
    graph = arguments.index("-filter_complex")
    arguments[graph + 1] = arguments[graph + 1].replace(stream, "[mixed]")
    return [*arguments[:graph], "-filter_complex", mixer, *arguments[graph:]]


async def at_loudness(
    runner: Runner, samples: Node, target: float | None, compile_: Callable[[Node], list[str]]
) -> Node:
    """Measure the whole programme, then apply one gain, so that its dynamics stay as they are."""
    if target is None:
        return samples
    meter = samples.filter("ebur128", peak="true", framelog="quiet").output("-", format="null")
    report = "\n".join(await runner.run(compile_(meter), level="info"))
    loudness, peak = (float(re.findall(rf"{name}:\s+(\S+) ", report)[-1]) for name in ("I", "Peak"))
    if loudness <= _SILENCE:
        return samples
    samples = samples.filter("volume", f"{target - loudness:.2f}dB")
    if peak + target - loudness <= _TRUE_PEAK:
        return samples
    # The limiter sees only samples, so it is set lower to leave room for the peaks between them.
    ceiling = 10 ** ((_TRUE_PEAK - 1) / 20)
    return samples.filter("alimiter", limit=f"{ceiling:.4f}", level=0, latency=1)
