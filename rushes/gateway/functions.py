"""Listing functions, calling one directly, and reading what functions made of an asset."""

import secrets
from datetime import timedelta
from functools import cached_property

from temporalio.client import WorkflowFailureError
from temporalio.common import Priority
from temporalio.exceptions import ApplicationError

from rushes.gateway.commands import Commands
from rushes.gateway.finding_pages import FindingPages
from rushes.gateway.runs import answering
from rushes.model import limits, names
from rushes.model.asset import Asset
from rushes.model.base import parse
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.flow_run import encoded
from rushes.model.function import (
    CALL_WORKFLOW,
    Call,
    CallRequest,
    DirectCall,
    Findings,
    FindingsQuery,
    FunctionId,
    Outcome,
    Signature,
    Subject,
)
from rushes.storage import findings
from rushes.storage.store import Missing
lazy from rushes.flows.functions.directory import Directory
lazy from rushes.flows.functions.schemas import check_input

_SLACK_SECONDS = 10  # for the control worker to start and end a call


class Functions(Commands):
    @property
    def functions(self) -> Directory:
        return Directory(self.stores.private, self.runs.client)

    @cached_property
    def _finding_pages(self) -> FindingPages:
        return FindingPages()

    async def list_functions(self, caller: Caller) -> list[Signature]:
        caller.require(Role.ADMIN)
        async with answering():
            return await self.functions.list()

    async def call_function(self, caller: Caller, reference: str, request: CallRequest) -> Outcome:
        caller.require(Role.ADMIN)
        call = parse(Call, {"function": reference, "tenant": caller.tenant, "step": ""}, "request")
        function = FunctionId.of(call.function)
        if len(encoded(request.input)) > limits.FUNCTION_VALUE_BYTES:
            raise RushesError(Code.OVER_LIMIT, f"input: is over {limits.FUNCTION_VALUE_BYTES // 1024} KiB.")
        check_input((await self.functions.find(function)).input_schema, request.input)
        asset = await self._subject(await self.owned(caller, request.asset_id)) if request.asset_id else None
        if asset:  # or else it stores nothing
            await self._check_room(caller)
        call = call.replace(function=str(function), input=request.input, asset=asset, step=str(function))
        async with answering():
            served = bool(await self.functions.workers(function.queue))
            return await self._run(DirectCall(call=call, timeout_seconds=request.timeout_seconds, served=served))

    async def findings(self, caller: Caller, asset_id: str, query: FindingsQuery) -> Findings:
        asset = await self._as(Role.REVIEW, caller, asset_id)
        return await self._finding_pages.page(self.stores.of(asset.id).private, await self._subject(asset), query)

    async def function_file(self, caller: Caller, asset_id: str, name: str) -> bytes:
        asset = await self._as(Role.REVIEW, caller, asset_id)
        try:
            return await self.stores.of(asset.id).private.get(findings.file_key(await self._subject(asset), name))
        except Missing:
            raise RushesError(Code.NOT_FOUND, "No function has written such a file.") from None

    async def _subject(self, asset: Asset) -> Subject:
        return Subject.of(asset, await self.catalog.assets.job(asset.id))

    async def _run(self, direct: DirectCall) -> Outcome:
        try:
            outcome: Outcome = await self.runs.client.execute_workflow(
                CALL_WORKFLOW,
                direct,
                id=f"call-{secrets.token_hex(12)}",
                task_queue=names.Queue.CONTROL,
                result_type=Outcome,
                execution_timeout=timedelta(seconds=direct.timeout_seconds + _SLACK_SECONDS),
                priority=Priority(fairness_key=direct.call.tenant),
                static_summary=direct.call.function,
            )
        except WorkflowFailureError as error:
            if isinstance(cause := error.cause, ApplicationError):
                raise RushesError(Code(cause.type or Code.INTERNAL), cause.message, cause.details[0]) from None
            raise TimeoutError from error
        return outcome
