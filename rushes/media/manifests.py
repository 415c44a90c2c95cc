"""The text files that tie a revision's media together."""

from rushes.media import dash, hls, storyboard
from rushes.model.plan import Plan
from rushes.model.revision import Product

# These also stand at an asset's stable URL, pointing into its live revision.
STABLE = {hls.MASTER: hls.point_into, dash.MANIFEST: dash.point_into}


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
