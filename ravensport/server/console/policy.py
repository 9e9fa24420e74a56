"""What a browser may do with the console's pages."""

import re
from collections.abc import Iterable

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self';"
    " base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)
# A policy can name no IPv6 address, and an app's own scheme has no host. Those get the scheme alone.
_SOURCE = re.compile(r"https?://[a-z0-9.-]+(?::\d+)?(?=[/?#]|\Z)|[a-z][a-z0-9+.-]*:", re.I | re.ASCII)

HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # With no-referrer, a form's Origin would be null, which the gateway refuses.
    "Referrer-Policy": "same-origin",
}


def content_policy(form_action: Iterable[str]) -> str:
    return " ".join([_POLICY, *(source[0] for url in form_action if (source := _SOURCE.match(url)))])
