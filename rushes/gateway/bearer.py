"""Who is behind a REST request: a bearer token, or else the console's session."""

from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from rushes.gateway.access import Access
from rushes.gateway.console import cookies
from rushes.model.caller import Caller
from rushes.model.names import ON_BEHALF_OF

_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
_Person = Annotated[str | None, Header(alias=ON_BEHALF_OF, description="Needs the delegate role. Percent-encoded.")]


async def _caller(request: Request, bearer: _Bearer, person: _Person = None) -> Caller:
    access: Access = request.app.state.access
    if not bearer and (cookie := cookies.session(request)):
        return await access.visitor(cookie)
    return await access.caller(bearer.credentials if bearer else None, person)


async def _uploader(request: Request, bearer: _Bearer) -> Caller:
    access: Access = request.app.state.access
    if not bearer and (cookie := cookies.session(request)):
        return await access.visitor(cookie)
    return await access.uploader(bearer.credentials if bearer else None)


Who = Annotated[Caller, Depends(_caller)]
Uploader = Annotated[Caller, Depends(_uploader)]
IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", max_length=255)]
