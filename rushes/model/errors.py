"""Every error code, with its message, what the lifecycle does about it, and its HTTP and gRPC status."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Self


class Route(StrEnum):
    RETRY = "retry"  # try again, and suspend when the attempts are used up
    SUSPEND = "suspend"
    FAIL = "fail"


class Code(StrEnum):
    message: str
    route: Route
    http: int
    grpc: str

    def __new__(
        cls, value: str, message: str = "", route: Route = Route.FAIL, status: tuple[int, str] = (422, "")
    ) -> Self:
        code = str.__new__(cls, value)
        code._value_, code.message, code.route = value, message, route
        code.http, code.grpc = status[0], status[1] or "INVALID_ARGUMENT"
        return code

    # Getting the source
    CHECKSUM_MISMATCH = "checksum_mismatch", "The source does not match its checksum.", Route.RETRY
    SOURCE_CHANGED = "source_changed", "The source changed while it was being fetched.", Route.RETRY
    SOURCE_UNREACHABLE = "source_unreachable", "The source could not be fetched.", Route.RETRY
    SOURCE_NOT_FOUND = "source_not_found", "Nothing was found at the source's URL.", Route.SUSPEND
    SOURCE_REFUSED = "source_refused", "The source's server refused the request.", Route.SUSPEND
    SOURCE_NOT_ALLOWED = "source_not_allowed", "Rushes may not fetch from there.", Route.SUSPEND
    UPLOAD_EXPIRED = "upload_expired", "The upload was not finished in time.", Route.SUSPEND, (410, "NOT_FOUND")
    QUOTA_EXCEEDED = "quota_exceeded", "The storage quota is used up.", Route.SUSPEND, (413, "RESOURCE_EXHAUSTED")

    # Input that can never work
    EMPTY = "empty", "The file is empty."
    NOT_MEDIA = "not_media", "The file is not video or sound in a format that Rushes reads."
    TRUNCATED = "truncated", "The file is cut short."
    ENCRYPTED = "encrypted", "The file is encrypted."
    UNDECODABLE = "undecodable", "The file cannot be decoded."
    OVER_LIMIT = "over_limit", "The file is beyond a limit."
    PROFILE_MISMATCH = "profile_mismatch", "The profile cannot be applied to this file."
    BAD_SUBTITLES = "bad_subtitles", "The subtitles cannot be read."

    # Trouble on our side
    FFMPEG_FAILED = "ffmpeg_failed", "ffmpeg failed.", Route.RETRY, (500, "INTERNAL")
    FFMPEG_KILLED = "ffmpeg_killed", "ffmpeg was killed.", Route.RETRY, (500, "INTERNAL")
    FFMPEG_STALLED = "ffmpeg_stalled", "ffmpeg stopped making progress.", Route.RETRY, (500, "INTERNAL")
    DISK_FULL = "disk_full", "The worker's scratch disk is full.", Route.RETRY, (503, "UNAVAILABLE")
    BAD_OUTPUT = "bad_output", "An encode did not match its plan.", Route.RETRY, (500, "INTERNAL")
    WORKER_LOST = "worker_lost", "The worker stopped answering.", Route.RETRY, (503, "UNAVAILABLE")
    HANDED_BACK = "handed_back", "The worker gave the task back.", Route.RETRY, (503, "UNAVAILABLE")
    OTHER_BUILD = "other_build", "The worker has another encoder build.", Route.SUSPEND, (503, "UNAVAILABLE")
    STORAGE_ERROR = "storage_error", "The store failed.", Route.RETRY, (503, "UNAVAILABLE")
    DAMAGED_OBJECT = "damaged_object", "A stored file has changed.", Route.SUSPEND, (500, "DATA_LOSS")
    NOT_SERVED = "not_served", "The public URL does not serve what was published.", Route.RETRY, (503, "UNAVAILABLE")
    PURGE_FAILED = "purge_failed", "The CDN did not take a purge.", Route.RETRY, (503, "UNAVAILABLE")
    REVIEW_EXPIRED = "review_expired", "Nobody decided in time.", Route.SUSPEND
    INTERNAL = "internal", "Something unexpected went wrong.", Route.RETRY, (500, "INTERNAL")

    # Functions
    FUNCTION_FAILED = "function_failed", "The function failed.", Route.RETRY, (502, "INTERNAL")
    UNKNOWN_FUNCTION = "unknown_function", "There is no such function.", Route.SUSPEND, (404, "NOT_FOUND")
    BAD_INPUT = "bad_input", "The input does not fit the function.", Route.SUSPEND
    TIMED_OUT = "timed_out", "It did not finish in time.", Route.RETRY, (504, "DEADLINE_EXCEEDED")

    # Flows
    BAD_EXPRESSION = "bad_expression", "An expression cannot be evaluated.", Route.SUSPEND
    FLOW_FAILED = "flow_failed", "A flow failed.", Route.SUSPEND
    FLOW_ABORTED = "flow_aborted", "A flow failed, with an error that it routes to fail."

    # Answers to requests
    INVALID_REQUEST = "invalid_request", "The request is not valid."
    UNAUTHENTICATED = "unauthenticated", "A valid token is needed.", Route.FAIL, (401, "UNAUTHENTICATED")
    FORBIDDEN = "forbidden", "This key may not do that.", Route.FAIL, (403, "PERMISSION_DENIED")
    NOT_FOUND = "not_found", "There is no such asset.", Route.FAIL, (404, "NOT_FOUND")
    WRONG_STATE = "wrong_state", "The asset's state forbids that.", Route.FAIL, (409, "FAILED_PRECONDITION")
    WRONG_REVISION = "wrong_revision", "That revision is not in review.", Route.FAIL, (409, "ABORTED")
    ALREADY_APPROVED = "already_approved", "Another person must approve.", Route.FAIL, (409, "ALREADY_EXISTS")
    ON_HOLD = "on_hold", "The asset is under a legal hold.", Route.FAIL, (409, "FAILED_PRECONDITION")
    WRONG_OFFSET = "wrong_offset", "The upload is at another offset.", Route.FAIL, (409, "ABORTED")
    KEY_REUSED = "key_reused", "That idempotency key was used for another request."
    RATE_LIMITED = "rate_limited", "This key sends too many requests.", Route.RETRY, (429, "RESOURCE_EXHAUSTED")
    BACKLOG_FULL = "backlog_full", "Too many assets are waiting.", Route.RETRY, (429, "RESOURCE_EXHAUSTED")
    UNAVAILABLE = "unavailable", "Rushes cannot answer now.", Route.RETRY, (503, "UNAVAILABLE")


# Running the same step on the same bytes cannot cure these: their retry is a new fetch.
VERDICTS_ON_BYTES = frozenset(
    {Code.CHECKSUM_MISMATCH, Code.SOURCE_CHANGED, Code.EMPTY, Code.NOT_MEDIA, Code.TRUNCATED}
    | {Code.ENCRYPTED, Code.UNDECODABLE, Code.OVER_LIMIT}
)


class RushesError(Exception):
    def __init__(self, code: Code, message: str = "", log: Sequence[str] = ()) -> None:
        self.code = code
        self.message = message or code.message
        self.log = list(log)  # ffmpeg's last lines
        super().__init__(self.message)


class RateLimited(RushesError):
    def __init__(self, retry_after: int, code: Code = Code.RATE_LIMITED) -> None:
        super().__init__(code, f"{code.message} Try again in {retry_after} s.")
        self.retry_after = retry_after
