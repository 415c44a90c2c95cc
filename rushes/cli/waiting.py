"""The option --wait, of the commands that start or show an asset."""

from typing import Annotated

import typer

from rushes.cli.frame import FAILED
from rushes.model.state import AT_REST, State
lazy from rushes.cli.display import follow
lazy from rushes.client import AsyncClient
lazy from rushes.model.asset import Asset

Wait = Annotated[State | None, typer.Option(help="Wait for this state. Exit 1 if an asset stops short.")]
_WAY = [
    State.UPLOADING,
    State.INGESTING,
    State.TRANSCODING,
    State.IN_REVIEW,
    State.PUBLISHING,
    State.PUBLISHED,
]


def _reached(state: State, wanted: State | None) -> bool:
    # A state that lasts a moment can be over before it is seen.
    return wanted in (None, state) or (state in _WAY and wanted in _WAY[: _WAY.index(state)])


async def waited(client: AsyncClient, ids: list[str], wanted: State | None) -> tuple[list[Asset], int]:
    """The assets, each when it has reached the state or stopped short, and the exit status."""

    def over(asset: Asset) -> bool:
        return _reached(asset.state, wanted) or asset.state in AT_REST | {State.SUSPENDED}

    assets = [await (follow(client.follow(each), over) if wanted else client.get(each)) for each in ids]
    return assets, 0 if all(_reached(asset.state, wanted) for asset in assets) else FAILED
