from typing import Self

from rushes.catalog.alarms import Alarms
from rushes.catalog.assets import Assets
from rushes.catalog.claims import Claims
from rushes.catalog.database import Database
from rushes.catalog.flow_runs import RunRecords
from rushes.catalog.keys import Keys
from rushes.catalog.overrides import Overrides
from rushes.catalog.pauses import Pauses
from rushes.catalog.rejections import Rejections
from rushes.catalog.unsettled import Unsettled
from rushes.catalog.webhooks import Webhooks


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.assets = Assets(database)
        self.claims = Claims(database)
        self.flow_runs = RunRecords(database)
        self.keys = Keys(database)
        self.alarms, self.pauses, self.rejections = Alarms(database), Pauses(database), Rejections(database)
        self.overrides = Overrides(database)
        self.unsettled = Unsettled(database)
        self.webhooks = Webhooks(database)

    @classmethod
    async def open(cls, url: str) -> Self:
        database = Database(url)
        await database.migrate()
        return cls(database)

    def close(self) -> None:
        self.database.engine.dispose()
