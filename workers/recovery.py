"""Keeping Temporal in step with the catalog. A run takes its state from there, so a new one goes on where it stood."""

import json
from datetime import UTC, datetime, timedelta

import structlog
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionStatus
from temporalio.common import RawValue

from rushes.catalog.catalog import Catalog
from rushes.catalog.unsettled import AT_ONCE
from rushes.gateway.flow_runs import FlowRuns
from rushes.gateway.runs import Runs
from rushes.model import names
from rushes.model.errors import Code, RushesError
from rushes.model.flow_work import FLOW_WORKFLOW
from rushes.model.state import State
from rushes.temporal import STAGE

log = structlog.get_logger()
AGAIN_SECONDS = 10  # for an asset that failed, which so goes behind the others
_LOOK_BACK = timedelta(minutes=1)  # Temporal's list of runs can lag, and its clock can differ from ours
_PATIENCE = timedelta(seconds=10)
_ROUNDS = 10


async def restart_lost_runs(client: Client, catalog: Catalog) -> None:
    """Those that never began or are gone, and those that the catalog has left behind."""
    runs = Runs(client, catalog)
    for _ in range(_ROUNDS):
        if not (due := await catalog.unsettled.due()):
            return
        query = f"WorkflowId IN ({', '.join(map(json.dumps, due))}) AND ExecutionStatus = 'Running'"
        listed = client.list_workflows(query, rpc_timeout=_PATIENCE)
        stages = {run.id: run.typed_search_attributes.get(STAGE) async for run in listed}
        for asset_id in (asset_id for asset_id, state in due.items() if stages.get(asset_id) != state):
            try:
                found = await catalog.assets.load(asset_id)
                if not found.asset.idle and stages.get(asset_id) != found.asset.state:
                    log.info("rechecking the run", asset=asset_id, state=found.asset.state, run=stages.get(asset_id))
                    await runs.start(found.asset, found.job, start_signal=names.RECHECK_SIGNAL)
            except Exception:
                log.exception("run not started", asset=asset_id)
                await catalog.unsettled.checked([asset_id], AGAIN_SECONDS)
        await catalog.unsettled.checked(list(due))
        if len(due) < AT_ONCE:
            return


async def notice_terminations(client: Client, catalog: Catalog) -> None:
    """Runs that an operator has ended, and those that this release could not replay."""
    since = (datetime.now(UTC) - _LOOK_BACK).isoformat()
    unmeant = f"ExecutionStatus = 'Terminated' OR (ExecutionStatus = 'Failed' AND {STAGE.name} != '{State.FAILED}')"
    of_assets = f"WorkflowType = '{names.ASSET_WORKFLOW}' AND ({unmeant})"
    of_flows = f"WorkflowType = '{FLOW_WORKFLOW}' AND ExecutionStatus IN ('Terminated', 'Failed')"
    listed = client.list_workflows(f"CloseTime > '{since}' AND (({of_assets}) OR ({of_flows}))", rpc_timeout=_PATIENCE)
    ended = [run async for run in listed]
    await _doubt_assets(client, catalog, [run for run in ended if run.workflow_type == names.ASSET_WORKFLOW])
    await _record_lost_flows(client, catalog, [run for run in ended if run.workflow_type == FLOW_WORKFLOW])


async def _doubt_assets(client: Client, catalog: Catalog, ended: list[WorkflowExecution]) -> None:
    for run in ended:
        # Nobody says twice that an upload is whole. A decision that a termination overtook can be sent again.
        if run.status == WorkflowExecutionStatus.FAILED or run.typed_search_attributes.get(STAGE) == State.UPLOADING:
            try:
                await _pass_on_signals(client, catalog, run)
            except Exception:
                log.exception("signals not passed on", asset=run.id)
    await catalog.unsettled.doubt([run.id for run in ended])


async def _record_lost_flows(client: Client, catalog: Catalog, ended: list[WorkflowExecution]) -> None:
    """They could not record their own end."""
    flows = FlowRuns(Runs(client, catalog), catalog)
    for closed in ended:
        try:
            await flows.live(await catalog.flow_runs.get(closed.id))
        except RushesError as error:
            if error.code != Code.NOT_FOUND:  # or else it has been deleted
                raise


async def _pass_on_signals(client: Client, catalog: Catalog, run: WorkflowExecution) -> None:
    """A signal can be what woke the run, and its sender does not know that it was never read."""
    if (await client.get_workflow_handle(run.id).describe()).run_id != run.run_id:
        return  # the asset may have moved on, and a decision must not come twice
    events = (await client.get_workflow_handle(run.id, run_id=run.run_id).fetch_history()).events
    tasks = [0, 0, *filter(None, (each.workflow_task_completed_event_attributes.started_event_id for each in events))]
    for signal in (each.workflow_execution_signaled_event_attributes for each in events[tasks[-2] :]):
        if signal.signal_name:
            asset = await catalog.assets.get(run.id)
            await Runs(client, catalog).signal(asset, signal.signal_name, *map(RawValue, signal.input.payloads))
