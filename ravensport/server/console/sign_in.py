"""Signing in and out. Sessions are in the store, under digests, so every worker and replica agrees."""

import hmac
import secrets
from dataclasses import dataclass

from starlette.responses import Response

from ravensport.gateway.services import Services
from ravensport.server.console.pages import PREFIX, PageRequest, Pages, within_console
from ravensport.store.records import digest_of

pages = Pages()

SESSION_COOKIE = "ravensport_session"
_MAX_FORM_BYTES = 64 * 1024


@dataclass(frozen=True)
class TemporaryTokens:
    """Random values that stand for the admin token for a while, and only until that changes."""

    kind: str
    seconds: int

    async def issue(self, services: Services) -> str:
        value = secrets.token_urlsafe(32)
        await services.encrypted.change(
            self._label(value), lambda _: services.admin_token.digest, self.seconds
        )
        return value

    async def holds(self, services: Services, value: str) -> bool:
        return bool(value) and await services.encrypted.get(self._label(value)) == services.admin_token.digest

    async def end(self, services: Services, value: str) -> bool:
        """Whether it held until now. Of several who end it at once, that is so for one."""
        # Reading first, so that a stranger cannot cause a write.
        return await self.holds(services, value) and bool(await services.encrypted.take(self._label(value)))

    def _label(self, value: str) -> str:
        return f"console:{self.kind}:{digest_of(value)}"


SESSIONS = TemporaryTokens("session", 12 * 3600)
_LINKS = TemporaryTokens("link", 3600)


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", "sha256").hexdigest()


async def one_time_link(services: Services, address: str) -> str:
    return f"{address}{PREFIX}/sign-in?code={await _LINKS.issue(services)}"


@pages.add("GET", "/sign-in", public=True)
async def show(request: PageRequest) -> Response:
    code, wanted = request.query.get("code"), request.query.get("next", "")
    if code and request.http.method == "GET" and await _LINKS.end(request.services, code):
        return await _admit(request, wanted)
    if request.csrf:
        return request.redirect(within_console(wanted))
    refusal = "That link has been used, or has expired. Sign in with the admin token." if code else None
    return request.page("sign_in.html", next=wanted, refusal=refusal)


@pages.add("POST", "/sign-in", public=True, max_bytes=_MAX_FORM_BYTES)
async def sign_in(request: PageRequest) -> Response:
    wanted, token = request.form["next"], request.form["token"]
    if not await request.services.admin_token.admits(token, "the console", request.http.client):
        return request.page("sign_in.html", 403, next=wanted, refusal="That is not the admin token.")
    return await _admit(request, wanted)


@pages.add("POST", "/sign-out")
async def sign_out(request: PageRequest) -> Response:
    await SESSIONS.end(request.services, request.http.cookies[SESSION_COOKIE])
    response = request.redirect("/sign-in", "You are signed out.")
    request.set_cookie(response, SESSION_COOKIE, "", 0)
    return response


async def _admit(request: PageRequest, wanted: str) -> Response:
    services = request.services
    await SESSIONS.end(services, request.http.cookies.get(SESSION_COOKIE, ""))
    response = request.redirect(within_console(wanted))
    request.set_cookie(response, SESSION_COOKIE, await SESSIONS.issue(services), SESSIONS.seconds)
    return response
