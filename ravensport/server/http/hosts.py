"""Refuses foreign Host and Origin values, which is what stops DNS rebinding."""

import ipaddress
import re
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from yarl import URL

from ravensport.model.routes.model import is_loopback
from ravensport.server.http.errors import problem_response

HEALTH_PATHS = ("/healthz", "/readyz")

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?")


class HostGuard:
    def __init__(self, app: ASGIApp, allowed: Iterable[str]) -> None:
        """`allowed` has names or URLs. `*.example.com` admits any name under that one."""
        self._app = app
        names = [_name_in_setting(entry) for entry in allowed]
        self._names = frozenset(names)
        self._suffixes = tuple(name[1:] for name in names if name == "*" or name.startswith("*."))

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        refusal = None
        if scope["type"] == "http" and scope["path"] not in HEALTH_PATHS:
            refusal = self._refusal(Headers(scope=scope))
        return (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> Response | None:
        host = ",".join(headers.getlist("host")).lower()
        name = _name_of(host)
        if name is None or not (name == "localhost" or _is_address(name) or self._is_allowed(name)):
            detail = "This gateway does not answer to that host name. Add it to RAVENSPORT_ALLOWED_HOSTS."
            return problem_response(421, detail)
        for origin in headers.getlist("origin"):
            scheme, _, authority = origin.lower().partition("://")
            name = _name_of(authority) if scheme in ("http", "https") else None
            # Any site can be served from an IP address, so here one counts only if it is our own.
            if name is None or not (authority == host or is_loopback(name) or self._is_allowed(name)):
                detail = (
                    "Pages of that origin may not call this gateway."
                    " Add its name to RAVENSPORT_ALLOWED_HOSTS."
                )
                return problem_response(403, detail)
        return None

    def _is_allowed(self, name: str) -> bool:
        return name in self._names or name.endswith(self._suffixes)


def _name_in_setting(entry: str) -> str:
    """The name as `_name_of` finds it in a header."""
    name = re.sub(r"^\w+://|(:\d+)?(/.*)?$", "", entry.lower()).strip("[]").removesuffix(".")
    with suppress(ValueError):
        return URL.build(host=name).raw_host or name
    return name


@lru_cache(maxsize=64)
def _name_of(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority) if len(authority) < 300 else None
    return (match[1] or match[2]) if match else None


@lru_cache(maxsize=64)
def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
