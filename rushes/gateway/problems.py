"""Errors as application/problem+json (RFC 9457)."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rushes.model.base import explain
from rushes.model.errors import Code, RushesError


def _problem(code: Code, detail: str, status: int | None = None, headers: dict[str, str] | None = None) -> JSONResponse:
    status = status or code.http
    body = {
        "type": f"urn:rushes:{code}",
        "title": code.message,
        "status": status,
        "code": code,
        "detail": detail,
    }
    challenge = {"WWW-Authenticate": "Bearer"} if code == Code.UNAUTHENTICATED else {}
    # A cache in front must not keep a 404 for something that is about to be published.
    headers = {**(headers or {}), **challenge, "Cache-Control": "no-store"}
    return JSONResponse(body, status, headers, "application/problem+json")


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(RushesError)
    async def ours(_: Request, error: RushesError) -> JSONResponse:
        return _problem(error.code, error.message)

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
