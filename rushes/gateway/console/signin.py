"""Beginning and ending a session."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Request, Response
from fastapi.responses import RedirectResponse

from rushes.gateway.console import cookies
from rushes.gateway.console.settings import ConsoleSettings
from rushes.gateway.service import Service
from rushes.model.caller import Caller, Role
from rushes.model.errors import Code, RushesError
from rushes.model.profile import profile_names
lazy from rushes.gateway.console.oidc import Provider

_ATTEMPT = "rushes_sign_in"
_ATTEMPT_SECONDS = 600


def sign_in_routes(service: Service, settings: ConsoleSettings) -> APIRouter:
    router, sessions = APIRouter(), service.catalog.keys.sessions

    async def begin(caller: Caller, response: Response) -> None:
        cookie = await sessions.begin(caller, settings.session_seconds)
        cookies.set_session(response, cookie, settings.session_seconds, service.url)

    @router.get("/api/session")
    async def session(request: Request) -> dict[str, Any]:
        """Being signed out is an answer, not an error."""
        cookie, offer = cookies.session(request) or "", {"oidc": bool(settings.oidc_issuer)}
        try:
            caller = await service.access.visitor(cookie)
        except RushesError as error:
            if error.code != Code.UNAUTHENTICATED:
                raise
            return offer
        return offer | {
            "name": caller.name,
            "tenant": caller.tenant,
            "roles": [role for role in Role if caller.may(role)],
            "operator": caller.is_operator,
            "profiles": profile_names(service.settings.profiles_folder),
            "proof": cookies.proof(cookie),
            **settings.model_dump(include={"claim_seconds", "undo_seconds"}),
        }

    # Another site's form cannot send the header, so it cannot sign a visitor in with a key of its own.
    @router.post("/api/session", status_code=204)
    async def sign_in(
        key: Annotated[str, Body(embed=True)], _: Annotated[str, Header(alias=cookies.PROOF)], response: Response
    ) -> None:
        await begin(await service.access.caller(key.strip()), response)

    @router.delete("/api/session", status_code=204)
    async def sign_out(request: Request, response: Response) -> None:
        await sessions.end(cookies.session(request) or "")
        response.delete_cookie(cookies.SESSION)

    if not settings.oidc_issuer:
        return router

    provider = Provider(settings, f"{service.url}/console/oidc/callback")

    @router.get("/oidc/start")
    async def start() -> Response:
        try:
            url, attempt = await provider.begin()
        except RushesError as error:
            return _refused(error)
        response, secure = RedirectResponse(url, 303), service.url.startswith("https:")
        # Lax, because the browser comes back from the provider's site.
        response.set_cookie(_ATTEMPT, attempt, _ATTEMPT_SECONDS, httponly=True, samesite="lax", secure=secure)
        return response

    @router.get("/oidc/callback")
    async def callback(request: Request) -> Response:
        response: Response = RedirectResponse("/console/", 303)
        try:
            await begin(await provider.finish(request.query_params, request.cookies.get(_ATTEMPT, "")), response)
        except RushesError as error:
            response = _refused(error)
        response.delete_cookie(_ATTEMPT)
        return response

    return router


def _refused(error: RushesError) -> Response:
    """Only a code travels, so that a link cannot put words on the page."""
    return RedirectResponse(f"/console/#/?refused={error.code}", 303)
