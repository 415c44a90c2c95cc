"""The text files that tie a revision's media together."""

from rushes.media import bitrate, dash, hls, storyboard
from rushes.media.scores import decibels
from rushes.model.asset import Quality
from rushes.model.plan import Plan
from rushes.model.revision import Product

# These also stand at an asset's stable URL, pointing into its live revision.
STABLE = {hls.MASTER: hls.point_into, dash.MANIFEST: dash.point_into}
_TRIVIAL = 100_000  # b/s; below this the sizes are mostly headers, and say nothing


def needless_rungs(plan: Plan, made: Product) -> list[str]:
    """Rungs that came out as large as a better one of their codec: a viewer would gain nothing by them."""
    rates = {track.name: bitrate.average(track) for track in made.tracks}
    needless, least = [], dict[str, int]()
    for rung in plan.video.rungs if plan.video else ():
        if rung.codec in least and rates[rung.name] >= least[rung.codec] > _TRIVIAL:
            needless.append(rung.name)
        else:
            least[rung.codec] = rates[rung.name]
    return needless


def quality(made: Product) -> dict[str, Quality]:
    found = {}
    for rung in dict.fromkeys(score.rung for score in made.scores):
        frames, ssim, error = (
            sum(getattr(score, name) for score in made.scores if score.rung == rung)
            for name in ("frames", "ssim", "error")
        )
        found[rung] = Quality(ssim=round(ssim / frames, 4), psnr=round(decibels(error / frames), 2))
    return found


def describe(plan: Plan, made: Product) -> tuple[dict[str, str], dict[str, str]]:
    """The files by name, and the entry points among them."""
    if not plan.video:
        return {}, {}
    files = {
        **hls.playlists(plan, made),
        dash.MANIFEST: dash.manifest(plan, made),
        "storyboard.vtt": storyboard.index(made.thumbnails, plan.video),
    }
    return files, {"hls": hls.MASTER, "dash": dash.MANIFEST, "storyboard": "storyboard.vtt"}


def point_into(folder: str, name: str, manifest: bytes) -> bytes:
    return STABLE[name](folder, manifest.decode()).encode()
