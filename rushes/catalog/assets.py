from collections.abc import Callable

from sqlalchemy import Connection, select, update

from rushes.catalog.database import Database
from rushes.catalog.schema import assets, events
from rushes.model.asset import Asset, Event
from rushes.model.errors import Code, RushesError
from rushes.model.job import Job, Save
from rushes.model.state import State


class Assets:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.on_save: Callable[[], None] = lambda: None

    async def add(self, first: Save, job: Job) -> None:
        """The one write that does not come from the asset's workflow."""
        asset = first.asset
        row = {"id": asset.id, "tenant": asset.tenant, "job": job.model_dump_json(), **_columns(asset)}

        def write(connection: Connection) -> None:
            connection.execute(assets.insert(), row)
            self._add_events(connection, first)

        await self._db.write(write)

    async def save(self, save: Save) -> None:
        """Harmless twice or out of order: the newest version stays."""
        older = (assets.c.id == save.asset.id) & (assets.c.version < save.asset.version)

        def write(connection: Connection) -> None:
            connection.execute(update(assets).where(older).values(_columns(save.asset)))
            self._add_events(connection, save)

        await self._db.write(write)
        self.on_save()

    def _add_events(self, connection: Connection, save: Save) -> None:
        key = {"asset_id": save.asset.id, "version": save.asset.version}
        rows = [{**key, "position": n, "record": event.model_dump_json()} for n, event in enumerate(save.events)]
        if rows:
            connection.execute(self._db.insert(events).on_conflict_do_nothing(), rows)

    async def get(self, asset_id: str) -> Asset:
        return Asset.model_validate_json(await self._column("record", asset_id))

    async def job(self, asset_id: str) -> Job:
        return Job.model_validate_json(await self._column("job", asset_id))

    async def _column(self, name: str, asset_id: str) -> str:
        query = select(assets.c[name]).where(assets.c.id == asset_id)
        value: str | None = None if "\0" in asset_id else await self._db.read(lambda c: c.scalar(query))
        if value is None:
            raise RushesError(Code.NOT_FOUND)
        return value

    async def newest(self, tenant: str, state: State | None, before: str | None, limit: int) -> list[Asset]:
        """Ids sort by the time of creation, so the last id of one page is the cursor to the next."""
        query = select(assets.c.record).where(assets.c.tenant == tenant).order_by(assets.c.id.desc())
        query = query.where(assets.c.state == state) if state else query
        query = query.where(assets.c.id < before) if before else query
        records = await self._db.read(lambda connection: connection.scalars(query.limit(limit)).all())
        return [Asset.model_validate_json(record) for record in records]

    async def events(self, asset_id: str) -> list[Event]:
        query = select(events.c.record).where(events.c.asset_id == asset_id)
        query = query.order_by(events.c.version, events.c.position)
        records = await self._db.read(lambda connection: connection.scalars(query).all())
        return [Event.model_validate_json(record) for record in records]


def _columns(asset: Asset) -> dict[str, object]:
    return {"state": asset.state.value, "version": asset.version, "record": asset.model_dump_json()}
