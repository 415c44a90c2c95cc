"""The `asset` step. Findings and a hold take effect at once. The rest is for the asset's own workflow to carry out."""

import re

from activities.flows import FlowActivities
from rushes.flows.variables import Scope
from rushes.model.errors import Code, RushesError
from rushes.model.flow import Effects
from rushes.model.flow_run import Value, Verdicts
from rushes.model.flow_work import Place, Result
from rushes.model.job import Remark
from rushes.model.policy import REASON_CODE
from workflows.flows.values import local, text_of, value_of


def actor_of(flow: str) -> str:
    return f"flow {flow}"


async def affect(effects: Effects, flow: str, place: Place, scope: Scope) -> Result:
    written = effects.model_dump(exclude={"findings", "reason_code"}, exclude_none=True)
    said = {name: await text_of(place, template, scope) for name, template in written.items()}
    if code := await _reason_code(effects, place, scope):
        said["reason_code"] = code
    findings = await value_of(place, effects.findings or [], scope)
    if place.asset and effects.findings is not None:
        await local(FlowActivities.add_findings, place, findings)
    if place.asset and effects.hold:
        await local(FlowActivities.place_hold, place.asset.id, Remark(actor=actor_of(flow), reason=said["hold"]))
    return Result(output=Value(data=said), findings=findings, verdicts=Verdicts.model_validate(said))


async def _reason_code(effects: Effects, place: Place, scope: Scope) -> str | None:
    """Other flows and the catalog go by it, so it is a code or nothing, whatever a function has said."""
    code = await value_of(place, effects.reason_code, scope)
    if code.key or (code.data and not (isinstance(code.data, str) and re.fullmatch(REASON_CODE, code.data))):
        raise RushesError(Code.BAD_EXPRESSION, f"{effects.reason_code}: it gives no code, such as 'spam'.")
    return code.data or None
