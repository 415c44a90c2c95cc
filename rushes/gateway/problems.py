"""Errors as application/problem+json (RFC 9457)."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rushes.model.base import Model, explain
from rushes.model.errors import Code, RateLimited, RushesError


class ProblemDetails(Model):
    type: str
    title: str
    status: int
    code: Code
    detail: str


_CONTENT = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request was refused.", "content": _CONTENT},
    "5XX": {"description": "Rushes could not answer.", "content": _CONTENT},
}


def _problem(code: Code, detail: str, status: int | None = None, headers: dict[str, str] | None = None) -> JSONResponse:
    status = status or code.http
    detail = detail.encode(errors="replace").decode()  # it can quote half a surrogate pair from the request
    body = ProblemDetails(type=f"urn:rushes:{code}", title=code.message, status=status, code=code, detail=detail)
    challenge = {"WWW-Authenticate": "Bearer"} if code == Code.UNAUTHENTICATED else {}
    # A cache in front must not keep a 404 for something that is about to be published.
    headers = {**(headers or {}), **challenge, "Cache-Control": "no-store"}
    return JSONResponse(body.model_dump(), status, headers, "application/problem+json")


def answer_with_problems(app: FastAPI) -> None:
    """Call it when all routes are there."""
    schema = ProblemDetails.model_json_schema(ref_template="#/components/schemas/{model}")
    app.openapi()["components"]["schemas"] |= {**schema.pop("$defs"), "ProblemDetails": schema}

    @app.exception_handler(RushesError)
    async def ours(_: Request, error: RushesError) -> JSONResponse:
        wait = {"Retry-After": str(error.retry_after)} if isinstance(error, RateLimited) else None
        return _problem(error.code, error.message, headers=wait)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return _problem(Code.INVALID_REQUEST, explain(error.errors()))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> JSONResponse:
        code = Code.NOT_FOUND if error.status_code == 404 else Code.INVALID_REQUEST
        return _problem(code, error.detail, error.status_code, dict(error.headers or {}))

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, error: ClientDisconnect) -> JSONResponse:
        return _problem(Code.INVALID_REQUEST, "The connection closed before the request was complete.")

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> JSONResponse:
        return _problem(Code.INTERNAL, Code.INTERNAL.message)
