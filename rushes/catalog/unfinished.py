"""The assets of all tenants that wait for a machine or a person."""

from sqlalchemy import func, select

from rushes.catalog.database import Database
from rushes.catalog.schema import assets, usage
from rushes.model.state import AT_REST, State

STATES = [state for state in State if state not in AT_REST]


async def by_state(database: Database) -> dict[State, tuple[int, float]]:
    """How many there are, and since when the oldest has been in that state."""
    # Naming the tenants lets the index pass over the finished assets, which are nearly all.
    query = (
        select(assets.c.state, func.count(), func.min(assets.c.state_since))
        .where(assets.c.tenant.in_(select(usage.c.tenant)), assets.c.state.in_(STATES))
        .group_by(assets.c.state)
    )
    rows = await database.rows(query)
    return {State(state): (count, since) for state, count, since in rows}


async def backlog(database: Database, tenant: str, priority: int, most: int) -> int:
    """The tenant's assets that wait for workers and would not give way to this priority. It counts up to `most`."""
    waiting = assets.c.state.in_((State.INGESTING, State.TRANSCODING)), assets.c.priority <= priority
    # Rungs that were put off wait for everyone's load to pass, so they would let other tenants keep this one out.
    adding_rungs = assets.c.record.contains('"stage":"first_rungs"', autoescape=True)
    query = select(func.count()).select_from(
        select(assets.c.id).where(assets.c.tenant == tenant, *waiting, ~adding_rungs).limit(most).subquery()
    )
    return await database.read(lambda connection: connection.execute(query).scalar_one())
