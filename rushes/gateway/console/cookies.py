"""The session's cookie, and the proof that a request with it comes from the console's own page."""

import hmac

from starlette.requests import Request
from starlette.responses import Response

from rushes.model.errors import Code, RushesError

SESSION = "rushes_session"
PROOF = "Rushes-CSRF"


def session(request: Request) -> str | None:
    """SameSite does not keep out a neighbouring host or port, so a request that changes anything needs the proof."""
    cookie = request.cookies.get(SESSION)
    changing = request.method not in ("GET", "HEAD")
    if cookie and changing and not hmac.compare_digest(request.headers.get(PROOF, "").encode(), proof(cookie).encode()):
        raise RushesError(Code.FORBIDDEN, f"The {PROOF} header is missing or stale. Reload the page.")
    return cookie


def proof(cookie: str) -> str:
    return hmac.digest(cookie.encode(errors="replace"), b"csrf", "sha256").hex()


def set_session(response: Response, cookie: str, seconds: int, gateway_url: str) -> None:
    secure = gateway_url.startswith("https:")
    response.set_cookie(SESSION, cookie, seconds, httponly=True, samesite="strict", secure=secure)
