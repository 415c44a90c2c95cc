"""A flow's large values. They lie with the asset that the run is about, and are erased with it."""

import json
from hashlib import sha256
from typing import Any

from rushes.model import limits
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import Value, encoded
from rushes.model.function import INLINE_BYTES
from rushes.storage import layout
from rushes.storage.store import Store
from rushes.storage.stores import Stores


def refuse_large(size: int) -> None:
    if size > limits.VALUE_BYTES:
        raise RushesError(Code.OVER_LIMIT, f"A value in a flow is over {limits.VALUE_BYTES // 2**20} MiB.")


class Values:
    def __init__(self, stores: Stores, root_id: str, asset_id: str | None) -> None:
        self.store: Store = stores.of(asset_id or root_id).private
        self.folder = layout.flow_run(root_id, asset_id)

    async def keep(self, data: Any) -> Value:
        text = encoded(data)
        if len(text) <= INLINE_BYTES:
            return Value(data=data)
        refuse_large(len(text))
        await self.store.put(key := f"{self.folder}/{sha256(text).hexdigest()}.json", text)
        return Value(key=key)

    async def fetch(self, value: Value) -> Any:
        return json.loads(await self.store.get(value.key)) if value.key else value.data
