"""What a browser may do with the console's pages, and with media that it got by a session."""

from rushes.gateway.access import IN_SESSION

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_PAGE = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-cache",  # so that the modules of two releases never mix
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# With Vary, the browser's cached copy is of no use once the session has ended.
_MEDIA = {"Vary": "Cookie", "Cross-Origin-Resource-Policy": "same-origin"}


def headers_for(path: str) -> dict[str, str]:
    if path.startswith("/v1/"):  # a cache knows that a bearer's answer is private, but not that a cookie's is
        return {"Cache-Control": "no-store"}
    if path.startswith(("/console/api/", "/console/oidc/")):
        return {**_PAGE, "Cache-Control": "no-store"}
    if path.startswith("/console/"):
        return _PAGE
    return _MEDIA if path.startswith("/preview/") and f"/{IN_SESSION}/" in path else {}
