"""Signed URLs for a revision's files. The signature is in the path, so a player carries it to every segment."""

import hmac
import time

from rushes.model.asset import Asset
from rushes.model.errors import Code, RushesError
from rushes.model.state import State

GROWING = "growing"  # stands where a revision's name would
WHILE_LIVE = "-live"  # follows the name in links that any key can get, which end when it is no longer live
_PLAYBACK = "/play"  # signed in place of a revision, which can have no slash
_HOUR = 3600
_HOURS_VALID = 12


def is_growing(asset: Asset) -> bool:
    return asset.watchable and asset.state in (State.UPLOADING, State.INGESTING, State.TRANSCODING)


def _usual_expiry() -> int:
    """Whole hours, so that the URLs stay the same from one answer to the next."""
    return (int(time.time()) // _HOUR + _HOURS_VALID + 1) * _HOUR


class Previews:
    def __init__(self, secret: str, gateway_url: str) -> None:
        self._secret, self._url = secret.encode(), gateway_url

    def urls(self, asset: Asset) -> dict[str, str]:
        if not asset.revision:
            return {}
        revision = asset.revision + (WHILE_LIVE if asset.state == State.PUBLISHED else "")
        return {kind: f"{self._base(asset.id, revision)}/{name}" for kind, name in asset.entries.items()}

    def growing(self, asset: Asset) -> dict[str, str]:
        """Of a revision that is still being encoded."""
        return {"hls": f"{self._base(asset.id, GROWING)}/master.m3u8"} if is_growing(asset) else {}

    def _base(self, asset_id: str, revision: str) -> str:
        return f"{self._url}/preview/{asset_id}/{revision}/{self._ticket(asset_id, revision, _usual_expiry())}"

    def playback(self, asset: Asset, expiry: int | None = None) -> dict[str, str]:
        """Of what is published for private playback, whichever revision is live."""
        base = f"{self._url}/play/{self._ticket(asset.id, _PLAYBACK, expiry or _usual_expiry())}"
        return asset.published_at(base).outputs

    def check_playback(self, asset_id: str, ticket: str) -> None:
        self.check(asset_id, _PLAYBACK, ticket)

    def check(self, asset_id: str, revision: str, ticket: str) -> None:
        expiry = ticket.partition("-")[0]
        signed = hmac.compare_digest(ticket.encode(), self._ticket(asset_id, revision, expiry).encode())
        if not signed or int(expiry) < time.time():
            raise RushesError(Code.FORBIDDEN, "The link is not valid, or has expired.")

    def _ticket(self, asset_id: str, revision: str, expiry: int | str) -> str:
        return f"{expiry}-{hmac.digest(self._secret, f'{asset_id}/{revision}/{expiry}'.encode(), 'sha256')[:16].hex()}"
