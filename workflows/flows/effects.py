"""The `asset` step. Findings and a hold take effect at once. The rest is for the asset's own workflow to carry out."""

from activities.flows import FlowActivities
from rushes.flows.variables import Scope
from rushes.model.flow import Effects
from rushes.model.flow_run import Value, Verdicts
from rushes.model.flow_work import Place, Result
from rushes.model.job import Remark
from workflows.flows.values import local, text_of, value_of


def actor_of(flow: str) -> str:
    return f"flow {flow}"


async def affect(effects: Effects, flow: str, place: Place, scope: Scope) -> Result:
    written = effects.model_dump(exclude={"findings"}, exclude_none=True)
    said = {name: await text_of(place, template, scope) for name, template in written.items()}
    findings = await value_of(place, effects.findings or [], scope)
    if place.asset and effects.findings is not None:
        await local(FlowActivities.add_findings, place, findings)
    if place.asset and effects.hold:
        await local(FlowActivities.place_hold, place.asset.id, Remark(actor=actor_of(flow), reason=said["hold"]))
    return Result(output=Value(data=said), findings=findings, verdicts=Verdicts.model_validate(said))
