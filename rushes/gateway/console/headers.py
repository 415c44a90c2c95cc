"""What a browser may do with the console's pages, and with media that it got by a session."""

import re

IN_SESSION = "session"  # stands where a preview's signature would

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
_SIGNED = re.compile(r".*?(/preview/[^/]+/[^/]+)/[^/]+/")


def headers_for(path: str) -> dict[str, str]:
    if path.startswith(("/console/api/", "/console/oidc/")):
        return {**_PAGE, "Cache-Control": "no-store"}
    if path.startswith("/console/"):
        return _PAGE
    return _MEDIA if path.startswith("/preview/") and f"/{IN_SESSION}/" in path else {}


def unsigned(preview: dict[str, str]) -> dict[str, str]:
    return {kind: _SIGNED.sub(rf"\1/{IN_SESSION}/", url, count=1) for kind, url in preview.items()}
