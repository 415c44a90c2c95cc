from enum import StrEnum


class State(StrEnum):
    UPLOADING = "uploading"
    INGESTING = "ingesting"
    TRANSCODING = "transcoding"
    IN_REVIEW = "in_review"
    PUBLISHING = "publishing"
    PUBLISHED = "published"
    REJECTED = "rejected"
    SUSPENDED = "suspended"
    FAILED = "failed"
    CANCELLED = "cancelled"
    WITHDRAWN = "withdrawn"


# The workflow has nothing left to do, and closes.
AT_REST = frozenset({State.PUBLISHED, State.REJECTED, State.FAILED, State.CANCELLED, State.WITHDRAWN})
# Workers are at it.
BUSY = frozenset({State.INGESTING, State.TRANSCODING, State.PUBLISHING})
