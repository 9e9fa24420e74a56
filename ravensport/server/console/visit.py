"""What a page's handler is given, and the answers that it can make."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from yarl import URL

from ravensport.gateway.registry.errors import find
from ravensport.gateway.services import Services
from ravensport.gateway.snapshot import LiveBridge
from ravensport.server.console.forms import Form
from ravensport.server.console.policy import content_policy
from ravensport.server.console.rendering import render
from ravensport.server.http.requests import public_address

PREFIX = "/admin"

_NOTICE_COOKIE = "ravensport_notice"
_NOTICE_SECONDS = 30
_WITHIN_CONSOLE = re.compile(rf"{PREFIX}((?:/[\w~-]+)*/?(?:\?[!-~]*)?)", re.ASCII)


def within_console(wanted: str) -> str:
    """The part of an address after /admin; empty if it leads anywhere else."""
    match = _WITHIN_CONSOLE.fullmatch(wanted)
    return match[1] if match else ""


class Visit:
    def __init__(self, request: Request, services: Services, frame: Mapping[str, Any]) -> None:
        """`frame` is what the layout needs."""
        self.http = request
        self.services = services
        self.state = services.state
        self.path: Mapping[str, str] = request.path_params
        self.query = request.query_params
        self.form = Form()
        self.csrf = ""
        """Empty unless signed in."""
        self._frame = frame

    @property
    def bridge(self) -> LiveBridge:
        """The one that the path names."""
        return find("bridge", self.path["slug"], self.state.snapshot.bridges)

    @property
    def address(self) -> str:
        return public_address(self.http, self.services.settings.public_url)

    def bridge_url(self, slug: str) -> str:
        return f"{self.address}/api-mcp/{slug}"

    def number(self, name: str) -> int | None:
        """A positive number from the query."""
        value = self.query.get(name, "")
        return int(value) or None if value.isdecimal() and len(value) < 7 else None

    def link(self, **changes: object) -> str:
        """This page, with other values in its query."""
        return str(self.http.url.include_query_params(**changes).replace(scheme="", netloc=""))

    def page(
        self, template: str, status: int = 200, /, *, form_action: Iterable[str] = (), **values: Any
    ) -> Response:
        """`form_action` has the URLs on other sites that its forms may lead to."""
        notice = unquote(self.http.cookies.get(_NOTICE_COOKIE, "")) if self.http.method == "GET" else ""
        text = render(template, {**self._frame, "visit": self, "notice": notice, **values})
        headers = {"Content-Security-Policy": content_policy(form_action)}
        # JSON can spell half a surrogate pair, and UTF-8 cannot.
        response = HTMLResponse(text.encode(errors="backslashreplace"), status, headers)
        if notice:
            self.set_cookie(response, _NOTICE_COOKIE, "", 0)
        return response

    def redirect(self, path: str, notice: str = "") -> Response:
        """On to a path under /admin, where `notice` is shown once."""
        response = RedirectResponse(PREFIX + path, 303)
        if notice:
            self.set_cookie(response, _NOTICE_COOKIE, quote(notice, safe=""), _NOTICE_SECONDS)
        return response

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        # A proxy that is not trusted hides the scheme, but the public URL tells it.
        public = URL(self.address)
        is_public = (self.http.url.hostname or "") == public.raw_host
        origin = self.http.headers.get("origin", "")
        secure = (
            self.http.url.scheme == "https"
            or (is_public and public.scheme == "https")
            or origin.startswith("https://")
        )
        response.set_cookie(name, value, seconds, path=PREFIX, secure=secure, httponly=True, samesite="lax")
