"""The client of the REST gateway."""

from rushes.client.rest import AsyncClient

__all__ = ["AsyncClient"]
