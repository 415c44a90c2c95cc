"""What a suspended asset keeps when it is retried."""

from typing import Any

from rushes.model.asset import Asset, Intake
from rushes.model.errors import VERDICTS_ON_BYTES, Code
from rushes.model.state import State


def names_another_source(asset: Asset, given: Intake) -> bool:
    known = (None, asset.intake.md5, asset.source and asset.source.sha256)
    return bool(given.link) or given.size is not None or given.sha256 not in known or given.md5 not in known


def resumed(asset: Asset, given: Intake) -> tuple[State, dict[str, Any]]:
    """The state to go on from, and the changes. Encoded chunks are kept by the source's hash in any case."""
    intake = asset.intake
    bad_copy = asset.error is not None and asset.error.code in VERDICTS_ON_BYTES
    new_checksum = bool(given.sha256 or given.md5)
    if new_checksum:
        intake = intake.replace(sha256=given.sha256, md5=given.md5)
    if not asset.source:
        intake = intake.replace(room=given.room)
    if given.size is not None or (asset.error and asset.error.code == Code.UPLOAD_EXPIRED):
        fresh, intake = True, intake.replace(uploaded=False)
    elif given.link:  # a new URL can carry on a download that broke off
        fresh = bad_copy or asset.source is not None or not intake.link
    else:
        fresh = bad_copy and intake.fetched and not new_checksum
    if given.link or given.size is not None:
        intake = intake.replace(link=given.link, size=given.size, uploaded=False, room=given.room)
        intake = intake.replace(recording=given.recording)
    if fresh:
        intake = intake.replace(generation=intake.generation + 1)
    if intake != asset.intake or not asset.source:
        state = State.INGESTING if intake.link or intake.uploaded else State.UPLOADING
        return state, {"intake": intake, "source": None, "revision": None, "decision": None, "entries": {}}
    return with_same_source(asset)


def with_same_source(asset: Asset) -> tuple[State, dict[str, Any]]:
    damaged = asset.error and asset.error.code == Code.DAMAGED_OBJECT
    if damaged and not asset.source_erased:  # what is made anew must be reviewed anew
        return State.TRANSCODING, {"revision": None, "decision": None}
    if asset.decision:
        return State.PUBLISHING, {}
    return State.IN_REVIEW if asset.revision else State.TRANSCODING, {}
