"""Which pools a host has joined or left. It is kept in the private store, which every worker can read."""

from pydantic import Field

from rushes.model.base import Model, Strict
from rushes.model.pools import HOST_NAME, POOL_NAME, pool_queue
from rushes.storage import layout
from rushes.storage.store import Store


class Change(Strict):
    pool: str = Field(pattern=POOL_NAME)
    host: str = Field(pattern=HOST_NAME, max_length=250)
    serve: bool


class Membership(Model):
    queues: dict[str, bool] = {}  # whether to serve each, whatever the worker was started with

    def applied_to(self, started_with: set[str]) -> set[str]:
        return {queue for queue in {*started_with, *self.queues} if self.queues.get(queue, True)}


async def membership(store: Store, host: str) -> Membership:
    return await store.find(layout.host(host), Membership) or Membership()


async def set_membership(store: Store, change: Change) -> Membership:
    before = await membership(store, change.host)
    after = Membership(queues=before.queues | {pool_queue(change.pool): change.serve})
    await store.put(layout.host(change.host), after.to_json())
    return after
