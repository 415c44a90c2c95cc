"""What an operator can do in Temporal UI."""

import uuid

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest


async def reset_points(run):
    events = [event async for event in run.fetch_history_events()]
    return [event.event_id for event in events if event.HasField("workflow_task_completed_event_attributes")]


async def reset(temporal, workflow_id, run_id, point):
    """Later signals and updates are delivered again, as the UI does by default. Returns the new run."""
    request = ResetWorkflowExecutionRequest(
        namespace=temporal.namespace,
        workflow_execution=WorkflowExecution(workflow_id=workflow_id, run_id=run_id),
        workflow_task_finish_event_id=point,
        request_id=str(uuid.uuid4()),
        reason="a test",
    )
    made = await temporal.workflow_service.reset_workflow_execution(request)
    return temporal.get_workflow_handle(workflow_id, run_id=made.run_id)
