"""The steps that send a run one way or another."""

from bisect import bisect_right
from collections.abc import Mapping
from hashlib import sha256
from itertools import accumulate

from rushes.flows.variables import Scope
from rushes.model.errors import Code, RushesError
from rushes.model.flow import Step, listed
from rushes.model.flow_run import Value
from rushes.model.flow_work import Place, Result
from workflows.flows.values import holds, value_of


async def choose(step: Step, place: Place, scope: Scope) -> Result:
    for branch in step.choice or ():
        if not branch.when or await holds(place, branch.when, scope):
            return Result(output=Value(data=list(listed(branch.then))), chosen=listed(branch.then))
    return Result(output=Value(data=[]))


async def split(step: Step, salt: str, place: Place, scope: Scope) -> Result:
    key = (
        await value_of(place, step.key, scope)
        if step.key
        else Value(data=place.asset.id if place.asset else place.root_id)
    )
    if key.data is None:
        raise RushesError(Code.BAD_EXPRESSION, f"{step.key}: a split's key must be there, and short.")
    arm = arm_for(step.split or {}, f"{salt}/{key.data}")
    return Result(output=Value(data=arm), chosen=(arm,))


def arm_for(weights: Mapping[str, int], key: str) -> str:
    """A key has a fixed point between 0 and 1, so a change of weights moves only the keys that it must."""
    ends = list(accumulate(weights.values()))
    point = int.from_bytes(sha256(key.encode()).digest()[:8]) * ends[-1] >> 64
    return list(weights)[bisect_right(ends, point)]
