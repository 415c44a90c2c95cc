"""The lasting record of flows' runs. A run writes it when it starts, waits and ends, and not for each step."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, delete, select, update

from rushes.catalog.database import Database
from rushes.catalog.schema import flow_runs as runs
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import UNDER_WAY, FlowRun, FlowRuns, RunQuery
from rushes.model.flow_work import Order

NO_SUCH_RUN = "There is no such run."


class RunRecords:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def open(self, order: Order, version: str, execution: str) -> FlowRun:
        """Harmless twice. Another execution of a run that did not succeed is its next attempt."""
        first, one = order.first_record(version, datetime.now(UTC)), runs.c.id == order.place.run_id
        row = first.model_dump(include={"id", "tenant", "flow", "asset_id", "parent"}) | _columns(first)
        row |= {"position": f"{int(first.created_at.timestamp() * 1e6):014x}{first.id}", "execution": execution}
        row |= {"root_id": order.place.root_id, "request": None if order.parent else order.model_dump_json()}

        def write(connection: Connection) -> FlowRun:
            connection.execute(self._db.insert(runs).on_conflict_do_nothing(), row)
            old = connection.execute(select(runs.c.record, runs.c.execution).where(one).with_for_update()).one()
            run = FlowRun.model_validate_json(old.record)
            if old.execution != execution and run.state != "succeeded":
                run = run.replace(state="running", attempt=run.attempt + 1, error=None, fatal=False, ended_at=None)
                connection.execute(update(runs).where(one), _columns(run) | {"execution": execution})
            return run

        return await self._db.write(write)

    async def save(self, run: FlowRun) -> None:
        """An attempt that has ended, or that another has followed, stays as it is."""
        one = (runs.c.id == run.id) & runs.c.state.in_(UNDER_WAY)

        def write(connection: Connection) -> None:
            old = connection.scalar(select(runs.c.summary).where(one).with_for_update())
            if old and FlowRun.model_validate_json(old).attempt == run.attempt:
                connection.execute(update(runs).where(one), _columns(run))

        await self._db.write(write)

    async def get(self, run_id: str) -> FlowRun:
        return FlowRun.model_validate_json(await self._field(runs.c.record, run_id))

    async def root_order(self, run_id: str) -> Order:
        """Of the run itself, unless it is a sub-flow."""
        return Order.from_record(await self._field(runs.c.request, await self._field(runs.c.root_id, run_id)))

    async def _field(self, column: Any, run_id: str) -> str:
        query = select(column).where(runs.c.id == run_id)
        found: str | None = await self._db.read(lambda c: c.scalar(query)) if run_id.isprintable() else None
        if found is None:
            raise RushesError(Code.NOT_FOUND, NO_SUCH_RUN)
        return found

    async def newest(self, tenant: str, wanted: RunQuery) -> FlowRuns:
        """Sub-flows are listed under their parent, and among those that wait."""
        equal = wanted.model_dump(include={"flow", "state", "asset_id", "parent"}, exclude_none=True)
        equal = equal if wanted.state == "waiting" else {"parent": None} | equal
        query = select(runs.c.summary, runs.c.position).filter_by(tenant=tenant, **equal)
        query = query.where(runs.c.position < wanted.cursor) if wanted.cursor else query
        query = query.order_by(runs.c.position.desc()).limit(wanted.limit + 1)
        rows = await self._db.rows(query)
        found = [FlowRun.model_validate_json(row.summary) for row in rows[: wanted.limit]]
        return FlowRuns(runs=found, cursor=rows[-2].position if len(rows) > wanted.limit else None)

    async def under_way(self, asset_id: str) -> list[str]:
        query = select(runs.c.id).filter_by(asset_id=asset_id, parent=None).where(runs.c.state.in_(UNDER_WAY))
        return list(await self._db.read(lambda connection: connection.scalars(query).all()))

    async def delete(self, root_id: str) -> None:
        await self._db.execute(delete(runs).filter_by(root_id=root_id))


def _columns(run: FlowRun) -> dict[str, Any]:
    summary = run.model_dump_json(exclude={"steps", "input", "output", "stored"})
    return {"state": run.state, "summary": summary, "record": run.model_dump_json()}
