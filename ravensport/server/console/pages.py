"""How a page is declared. Unless it is `public`, it needs a session, and a POST its CSRF token."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.responses import Response

from ravensport.server.console.visit import Visit

Handler = Callable[[Visit], Awaitable[Response]]

_MAX_FORM_BYTES = 2 * 1024 * 1024


@dataclass(frozen=True)
class Section:
    """An entry of the navigation. `icon` names one in icons.html."""

    title: str
    path: str
    icon: str


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    handler: Handler
    section: Section | None
    public: bool = False
    max_bytes: int = _MAX_FORM_BYTES


class Pages(list[Page]):
    def __init__(self, section: Section | None = None) -> None:
        self.section = section

    def get(self, path: str, *, public: bool = False) -> Callable[[Handler], Handler]:
        return self._adding("GET", path, public, 0)

    def post(
        self, path: str, *, public: bool = False, max_bytes: int = _MAX_FORM_BYTES
    ) -> Callable[[Handler], Handler]:
        return self._adding("POST", path, public, max_bytes)

    def _adding(self, method: str, path: str, public: bool, max_bytes: int) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Page(method, path, handler, self.section, public, max_bytes))
            return handler

        return add
