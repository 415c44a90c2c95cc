"""The client of the REST gateway."""

from rushes.client.blocking import Client
from rushes.client.rest import AsyncClient
from rushes.model.asset import Asset
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import FlowRun, NewRun
from rushes.model.requests import Changes, NewAsset, Selection, SourceRequest, Subtitles
from rushes.model.state import State

__all__ = [
    "Asset",
    "AsyncClient",
    "Changes",
    "Client",
    "Code",
    "FlowRun",
    "NewAsset",
    "NewRun",
    "RushesError",
    "Selection",
    "SourceRequest",
    "State",
    "Subtitles",
]
