"""What callers can do, whichever interface they come through. Each part has its own file."""

from typing import Self

from temporalio.client import Client

from rushes.catalog.catalog import Catalog
from rushes.gateway.access import Access
from rushes.gateway.admin import Admin
from rushes.gateway.batches import Batches
from rushes.gateway.flows import Flows
from rushes.gateway.moderation import Moderation
from rushes.gateway.previews import Previews
from rushes.gateway.runs import Runs
from rushes.gateway.uploads import Uploads
from rushes.settings import Settings
from rushes.storage.stores import Stores


class Service(Flows, Uploads, Batches, Moderation, Admin):
    @classmethod
    async def open(cls, settings: Settings, catalog: Catalog, stores: Stores, temporal: Client) -> Self:
        previews = Previews(await catalog.keys.secret("previews"), settings.gateway_url())
        access = Access(catalog.keys, await catalog.keys.secret("tickets"), settings.rate_limit)
        return cls(settings, catalog, stores, Runs(temporal, catalog), previews, access)
