"""Names by which others know Rushes. Running workflows depend on them."""

from enum import StrEnum

DEFAULT_PORT = 8420
IDLE_PRIORITY = 5
ON_BEHALF_OF = "Rushes-On-Behalf-Of"

ASSET_WORKFLOW = "Asset"
WATCH_WORKFLOW = "Watch"
WATCH_SCHEDULE = "watch-"  # followed by the watch's name

STATUS_QUERY = "status"
APPROVE_SIGNAL = "approve"
REJECT_SIGNAL = "reject"
ARRIVING_SIGNAL = "arriving"
UPLOADED_SIGNAL = "uploaded"
WAKE_SIGNAL = "wake"
RECHECK_SIGNAL = "recheck"
STOP_SIGNAL = "stop"
STOP_UPDATE = "stop"
DECIDE_UPDATE = "decide"
CANCEL_UPDATE = "cancel"
RETRY_UPDATE = "retry"
REVISE_UPDATE = "revise"
AMEND_UPDATE = "amend"
WITHDRAW_UPDATE = "withdraw"
DELETE_UPDATE = "delete"
REOPEN_UPDATE = "reopen"
REPORT_UPDATE = "report"
HOLD_UPDATE = "hold"
LIFT_HOLD_UPDATE = "lift_hold"
SCHEDULE_UPDATE = "schedule"
UPDATE_TRY = "/try-"  # in an update's id, between the command's id and the number of the try

STAGE_ATTRIBUTE = "Stage"
TENANT_ATTRIBUTE = "Tenant"
TITLE_ATTRIBUTE = "Title"

PROGRESS_MEMO = "progress"
NOTICE_MEMO = "notice"
HANDOVER_MEMO = "handover"

TEMPORAL_OPERATOR = "temporal-operator"  # the actor behind a raw signal
POLICY_ACTOR = "policy"

# Every io worker serves this too. A fetch lasts as long as a stranger's server likes, so it has slots of its own.
FETCH_QUEUE = "io-fetch"


class Queue(StrEnum):
    CONTROL = "control"
    IO = "io"
    CPU = "cpu"
    GPU = "gpu"
