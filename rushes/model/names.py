"""Names by which others know Rushes. Running workflows depend on them."""

from enum import StrEnum

DEFAULT_PORT = 8420

ASSET_WORKFLOW = "Asset"

STATUS_QUERY = "status"
APPROVE_SIGNAL = "approve"
REJECT_SIGNAL = "reject"
UPLOADED_SIGNAL = "uploaded"
DECIDE_UPDATE = "decide"
CANCEL_UPDATE = "cancel"
RETRY_UPDATE = "retry"

STAGE_ATTRIBUTE = "Stage"
TENANT_ATTRIBUTE = "Tenant"
TITLE_ATTRIBUTE = "Title"

PROGRESS_MEMO = "progress"

TEMPORAL_OPERATOR = "temporal-operator"  # the actor behind a raw signal


class Queue(StrEnum):
    CONTROL = "control"
    IO = "io"
    CPU = "cpu"
    GPU = "gpu"
