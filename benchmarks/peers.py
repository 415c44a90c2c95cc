"""The pipelines that Rushes is compared with. Each gives its commands, and the file of each rung."""

import sys
from pathlib import Path

import yaml

from tests.support.tools import tool
from workers import toolchain

WIDTHS = {1080: 1920, 720: 1280, 480: 854, 360: 640}
FIXED_BITRATES = {1080: "4M", 720: "2M", 480: "1M", 360: "400k"}  # Shaka Streamer's defaults
PEERTUBE_BITS_PER_PIXEL = {1080: 0.10, 720: 0.11, 480: 0.12, 360: 0.15}
SOUND = ("-map", "0:a:0?", "-c:a", "aac", "-b:a", "128k", "-ac", 2)


def peertube(clip, out):
    """An ffmpeg for each rung, with PeerTube's caps and its keyframe every 2 s. The sound is encoded only once."""
    commands = []
    for size in clip.rungs:
        cap = int(WIDTHS[size] * size * clip.rate * PEERTUBE_BITS_PER_PIXEL[size])
        commands.append(
            [
                *(tool(toolchain.FFMPEG), "-i", clip.path, "-map", "0:v:0", "-pix_fmt", "yuv420p"),
                *("-vf", f"scale={WIDTHS[size]}:{size}", "-c:v", "libx264", "-preset", "veryfast", "-crf", 23),
                *("-maxrate", cap, "-bufsize", 2 * cap, "-b_strategy", 1, "-bf", 16, "-g", 2 * clip.rate),
                *(SOUND if size == clip.rungs[0] else ()),
                out / f"{size}.mp4",
            ]
        )
    return commands, lambda size: out / f"{size}.mp4"


def medium(clip, out):
    """One ffmpeg for all rungs, at x264's default preset and fixed bitrates."""
    command = [tool(toolchain.FFMPEG), "-i", clip.path]
    for size in clip.rungs:
        command += ["-map", "0:v:0", "-pix_fmt", "yuv420p", "-vf", f"scale={WIDTHS[size]}:{size}", "-c:v", "libx264"]
        command += ["-preset", "medium", "-b:v", FIXED_BITRATES[size], "-g", 4 * clip.rate, "-sc_threshold", 0]
        command += [*(SOUND if size == clip.rungs[0] else ()), out / f"{size}.mp4"]
    return [command], lambda size: out / f"{size}.mp4"


def shaka(clip, out):
    """Shaka Streamer with its own ffmpeg and packager, and its defaults."""
    inputs = [{"name": str(clip.path), "media_type": kind} for kind in ("video", "audio")]
    pipeline = {
        "streaming_mode": "vod",
        "resolutions": [f"{size}p" for size in clip.rungs],
        "channel_layouts": ["stereo"],
        "video_codecs": ["h264"],
        "audio_codecs": ["aac"],
        "segment_size": 4,
        "segment_per_file": False,
    }
    (out / "input.yaml").write_text(yaml.safe_dump({"inputs": inputs}))
    (out / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))
    program = Path(sys.executable).with_name("shaka-streamer")
    command = [program, "-i", out / "input.yaml", "-p", out / "pipeline.yaml", "-o", out / "shaka"]
    return [command], lambda size: next((out / "shaka").glob(f"video_{size}p*.mp4"))
