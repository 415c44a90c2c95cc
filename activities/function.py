"""The one activity behind every function."""

from collections.abc import Callable

import structlog
from temporalio import activity

from activities.workshop import Workshop
from rushes.model.function import CALL_ACTIVITY, Call, FunctionId, Outcome
from rushes.model.policy import Policy
lazy from rushes.flows.functions.host import Host

_STALL_SECONDS = Policy.model_fields["stall_seconds"].default


class FunctionActivities:
    def __init__(self, shop: Workshop, host_of: Callable[[FunctionId], Host]) -> None:
        self._shop, self._host_of = shop, host_of

    @activity.defn(name=CALL_ACTIVITY)
    async def call(self, call: Call) -> Outcome:
        function = FunctionId.of(call.function)
        structlog.contextvars.bind_contextvars(function=str(function))
        with self._shop.runner(_STALL_SECONDS) as runner:
            return await self._host_of(function).call(call, self._shop.stores, runner)
