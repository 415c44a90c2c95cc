"""What each gRPC method calls. Messages have the models' field names, so JSON carries values between the two."""

import base64
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict

from rushes.gateway.service import Service
from rushes.model import requests
from rushes.model.asset import Asset
from rushes.model.base import Model, parse
from rushes.model.caller import Caller
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import FlowRun, NewRun, Rerun, Resumption, RunQuery, StepRun
from rushes.model.function import CallRequest, Findings, FindingsQuery

_WRAPPED: dict[type, str] = {Asset: "asset", FlowRun: "run", StepRun: "step"}  # in a response's one field

Call = Callable[[Caller, Any], Awaitable[Any] | AsyncIterator[Any]]


def calls_of(service: Service) -> dict[str, Call]:
    async def upload(who: Caller, messages: Any) -> Model:
        if not (first := await anext(messages, None)):
            raise RushesError(Code.INVALID_REQUEST, "The stream is empty.")

        async def blocks() -> AsyncIterator[bytes]:
            yield first.data
            async for message in messages:
                yield message.data

        return await service.upload(who, first.asset_id, first.offset, blocks())

    async def events(who: Caller, r: Any) -> dict[str, Any]:
        return {"events": [event.model_dump(mode="json") for event in await service.events(who, r.asset_id)]}

    async def policy(who: Caller, r: Any) -> dict[str, Any]:
        found = (
            service.asset_policy(who, r.asset_id) if r.asset_id else service.tenant_policy(who, r.profile or "default")
        )
        return {"policy": (await found).model_dump(mode="json")}

    async def functions(who: Caller, r: Any) -> dict[str, Any]:
        return {"functions": [each.model_dump(mode="json") for each in await service.list_functions(who)]}

    async def function_file(who: Caller, r: Any) -> dict[str, Any]:
        return {"data": base64.b64encode(await service.function_file(who, r.asset_id, r.name)).decode()}

    async def flows(who: Caller, _: Any) -> dict[str, Any]:
        return {"flows": [each.model_dump(mode="json") for each in await service.flows(who)]}

    def on_asset[M: Model](method: Callable[[Caller, str, M], Awaitable[Any]], kind: type[M]) -> Call:
        return lambda who, r: method(who, r.asset_id, _read(kind, r))

    def batch_name(r: Any) -> str:
        return parse(requests.Selection, {"batch": r.name}, "request").batch or ""

    return {
        "CreateAsset": lambda who, r: service.create(who, _read(requests.NewAsset, r), r.idempotency_key),
        "GetAsset": lambda who, r: service.get(who, r.asset_id),
        "ListAssets": lambda who, r: service.page(who, _read(requests.Query, r)),
        "ListEvents": events,
        "FollowAsset": lambda who, r: service.follow(who, r.asset_id),
        "Upload": upload,
        "GetUpload": lambda who, r: service.upload_offset(who, r.asset_id),
        "CreateTicket": on_asset(service.ticket, requests.TicketRequest),
        "DirectUpload": on_asset(service.direct_upload, requests.DirectRequest),
        "CompleteUpload": lambda who, r: service.complete_upload(who, r.asset_id),
        "Approve": lambda who, r: service.decide(who, r.asset_id, True, _read(requests.Verdict, r)),
        "Reject": lambda who, r: service.decide(who, r.asset_id, False, _read(requests.Verdict, r)),
        "Cancel": lambda who, r: service.cancel(who, r.asset_id),
        "StopRecording": lambda who, r: service.stop(who, r.asset_id),
        "Retry": on_asset(service.retry, requests.SourceRequest),
        "Withdraw": lambda who, r: service.withdraw(who, r.asset_id),
        "DeleteAsset": lambda who, r: service.delete(who, r.asset_id),
        "UpdateAsset": on_asset(service.update, requests.Changes),
        "Reencode": on_asset(service.reencode, requests.Reencode),
        "ReplaceCaption": on_asset(service.replace_caption, requests.Subtitles),
        "ReplacePoster": lambda who, r: service.replace_poster(who, r.asset_id, r.picture),
        "GetBatch": lambda who, r: service.batch(who, batch_name(r)),
        "ApproveBatch": lambda who, r: service.approve_batch(who, batch_name(r), _read(requests.Approvals, r)),
        "RetryMatching": lambda who, r: service.retry_matching(who, _read(requests.Selection, r)),
        "GetUsage": lambda who, r: service.usage(who),
        "GetFleet": lambda who, r: service.fleet(who),
        "Reopen": on_asset(service.reopen, requests.Reason),
        "Report": on_asset(service.report, requests.Grounds),
        "Hold": on_asset(service.hold, requests.Reason),
        "LiftHold": lambda who, r: service.lift_hold(who, r.asset_id),
        "Schedule": on_asset(service.schedule, requests.ReleaseTime),
        "SignPlayback": on_asset(service.playback, requests.PlaybackRequest),
        "ListFunctions": functions,
        "CallFunction": lambda who, r: service.call_function(who, r.function, _read(CallRequest, r)),
        "ListFindings": on_asset(service.findings, FindingsQuery),
        "GetFunctionFile": function_file,
        "ListFlows": flows,
        "StartFlow": lambda who, r: service.start_flow(who, _read(NewRun, r), r.idempotency_key),
        "ListRuns": lambda who, r: service.runs_page(who, _read(RunQuery, r)),
        "GetRun": lambda who, r: service.flow_run(who, r.run_id),
        "GetStep": lambda who, r: service.flow_step(who, r.run_id, r.name),
        "ResumeRun": lambda who, r: service.resume_run(who, r.run_id, _read(Resumption, r)),
        "CancelRun": lambda who, r: service.cancel_run(who, r.run_id),
        "Rerun": lambda who, r: service.rerun(who, r.run_id, _read(Rerun, r)),
        "DeleteRun": lambda who, r: service.delete_run(who, r.run_id),
        "GetPolicy": policy,
        "GetPublishing": lambda who, r: service.publishing(who),
        "PausePublishing": lambda who, r: service.pause(who, _read(requests.Reason, r)),
        "ResumePublishing": lambda who, r: service.resume(who),
    }


def _read[M: Model](kind: type[M], message: Any) -> M:
    try:
        fields = MessageToDict(message, preserving_proto_field_name=True)
    except Exception as error:  # protobuf's errors share no base class
        raise RushesError(Code.INVALID_REQUEST, f"request: {error}") from None
    if "inline_profile" in fields:
        if "profile" in fields:
            raise RushesError(Code.INVALID_REQUEST, "request: give either profile or inline_profile, not both")
        fields["profile"] = _with_integers(fields["inline_profile"])
    if "input" in fields:
        fields["input"] = _with_integers(fields["input"])
    return parse(kind, {name: value for name, value in fields.items() if name in kind.model_fields}, "request")


def _with_integers(struct: Any) -> Any:
    """A Struct has only floats, and a rung or a count is a whole number."""
    return json.loads(json.dumps(struct), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)


def written(result: Any, kind: Any) -> Any:
    fields = result.model_dump(mode="json") if isinstance(result, Model) else result or {}
    if isinstance(result, Findings):  # the constructor is much quicker, but takes no times or Structs as JSON has them
        return kind(**fields)
    name = _WRAPPED.get(type(result))
    return ParseDict({name: fields} if name else fields, kind(), ignore_unknown_fields=True)
