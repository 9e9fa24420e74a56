"""Signing in and out."""

from starlette.responses import Response

from ravensport.gateway.services import Services
from ravensport.server.console.pages import Pages
from ravensport.server.console.sessions import LINKS, SESSION_COOKIE, SESSIONS
from ravensport.server.console.visit import PREFIX, Visit, within_console

pages = Pages()

_MAX_FORM_BYTES = 64 * 1024


async def one_time_link(services: Services, address: str) -> str:
    return f"{address}{PREFIX}/sign-in?code={await LINKS.issue(services)}"


@pages.get("/sign-in", public=True)
async def show(visit: Visit) -> Response:
    code, wanted = visit.query.get("code"), visit.query.get("next", "")
    if code and visit.http.method == "GET" and await LINKS.end(visit.services, code):
        return await _admit(visit, wanted)
    if visit.csrf:
        return visit.redirect(within_console(wanted))
    refusal = "That link has been used, or has expired. Sign in with the admin token." if code else None
    return visit.page("sign_in.html", next=wanted, refusal=refusal)


@pages.post("/sign-in", public=True, max_bytes=_MAX_FORM_BYTES)
async def sign_in(visit: Visit) -> Response:
    wanted = visit.form["next"]
    if not await visit.services.admin_token.admits(visit.form["token"], "the console", visit.http.client):
        return visit.page("sign_in.html", 403, next=wanted, refusal="That is not the admin token.")
    return await _admit(visit, wanted)


@pages.post("/sign-out")
async def sign_out(visit: Visit) -> Response:
    await SESSIONS.end(visit.services, visit.http.cookies[SESSION_COOKIE])
    response = visit.redirect("/sign-in", "You are signed out.")
    visit.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


async def _admit(visit: Visit, wanted: str) -> Response:
    services = visit.services
    await SESSIONS.end(services, visit.http.cookies.get(SESSION_COOKIE, ""))
    response = visit.redirect(within_console(wanted))
    visit.set_cookie(response, SESSION_COOKIE, await SESSIONS.issue(services), SESSIONS.seconds)
    return response
