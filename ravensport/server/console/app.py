"""Puts the pages behind a session and a CSRF token, and turns their errors into pages."""

import hmac
from pathlib import Path
from urllib.parse import urlencode

from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from ravensport.gateway.registry.errors import Conflict, NotFound, Stale
from ravensport.gateway.services import Services
from ravensport.model.problems import Refused
from ravensport.server.console import (
    approvals,
    bridges,
    calls,
    connections,
    consent,
    editor,
    keys,
    overview,
    picker,
    revisions,
    routes,
    sign_in,
    specs,
    trial,
)
from ravensport.server.console.forms import read_form
from ravensport.server.console.pages import Page
from ravensport.server.console.policy import HEADERS
from ravensport.server.console.sessions import SESSION_COOKIE, SESSIONS, csrf_token
from ravensport.server.console.visit import PREFIX, Visit
from ravensport.store.records import StoreUnavailable

# In the order of the navigation.
_MODULES = (
    overview,
    bridges,
    trial,
    keys,
    revisions,
    editor,
    picker,
    routes,
    connections,
    specs,
    calls,
    approvals,
    consent,
    sign_in,
)
PAGES = [page for module in _MODULES for page in module.pages]

_NAVIGATION = list(dict.fromkeys(page.section for page in PAGES if page.section))
_STATUSES = {NotFound: 404, Conflict: 409, Stale: 409, StoreUnavailable: 503}
_SCRIPTED = "X-Console-Script"
_SESSION_ENDED = "Your session has ended, so nothing was changed."
_FOREIGN = "This form did not come from this session's pages, so nothing was changed. Reload the page."


def console_routes(services: Services) -> list[BaseRoute]:
    def route(page: Page) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(request, services, {"navigation": _NAVIGATION, "section": page.section})
            response = await _answer(page, visit)
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return _for_script(response) if _SCRIPTED in request.headers else response

        return Route(PREFIX + page.path, endpoint, methods=[page.method])

    register_url_convertor("outside_api", _OutsideApi())
    return [
        Route("/", RedirectResponse(PREFIX, 302), methods=["GET"]),
        Mount(f"{PREFIX}/static", _Assets(directory=Path(__file__).with_name("static"))),
        *map(route, PAGES),
        route(Page("GET", "/{rest:outside_api}", _elsewhere, None)),
    ]


async def _answer(page: Page, visit: Visit) -> Response:
    try:
        return await _guarded(page, visit)
    except Refused as refusal:
        return visit.page("refusal.html", 422, code=422, refusal=refusal.problems)
    except (NotFound, Conflict, Stale, StoreUnavailable) as error:
        status, message = _STATUSES[type(error)], str(error)
    except HTTPException as error:
        status, message = error.status_code, error.detail
    return visit.page("refusal.html", status, code=status, refusal=message)


async def _guarded(page: Page, visit: Visit) -> Response:
    request = visit.http
    session = request.cookies.get(SESSION_COOKIE, "")
    if await SESSIONS.holds(visit.services, session):
        visit.csrf = csrf_token(session)
        # So that an operator sees at once what they changed through another worker or replica.
        await visit.state.look_again()
    elif not page.public:
        if page.method == "POST":
            raise HTTPException(401, _SESSION_ENDED)
        wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return visit.redirect("/sign-in" + ("" if wanted == PREFIX else f"?{urlencode({'next': wanted})}"))
    if page.method == "POST":
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise HTTPException(403, _FOREIGN)
        visit.form = await read_form(request, page.max_bytes)
        if not (page.public or hmac.compare_digest(visit.form["csrf"].encode(), visit.csrf.encode())):
            raise HTTPException(403, _FOREIGN)
    return await page.handler(visit)


def _for_script(response: Response) -> Response:
    """A script would follow a redirect unseen, and a browser logs each refusal as an error of the page."""
    if response.status_code < 500:
        response.status_code = 200
    return response


async def _elsewhere(visit: Visit) -> Response:
    if not visit.path["rest"]:
        return visit.redirect("")
    raise NotFound("The console has no page at this address.")


class _OutsideApi(PathConvertor):
    regex = "(?!api(?:/|$)).*"


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Revalidated each time, so that an upgrade never meets an old script.
        response.headers.update(HEADERS | {"Cache-Control": "no-cache"})
        return response
