"""Operations that sign a route in to its OAuth provider, and out."""

from dataclasses import asdict
from datetime import datetime
from urllib.parse import parse_qsl

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from ravensport.gateway.registry.errors import Conflict, check_version, find
from ravensport.gateway.route_tokens.signing_in import CALLBACK_PATH
from ravensport.gateway.services import Services
from ravensport.gateway.snapshot import LiveRoute
from ravensport.model.documents.models import Strict
from ravensport.model.routes.tokens import ConnectionState
from ravensport.server.admin_api.operation import AdminRequest, Operations, answer
from ravensport.server.http.requests import public_address
from ravensport.store.records import StoreUnavailable

operations = Operations()

_PRIVATE = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class ConnectionView(BaseModel):
    state: ConnectionState
    reason: str
    connected_at: datetime | None = Field(description="When a person signed in.")
    expires_at: datetime | None = Field(description="Of the access token.")
    sign_in_error: str | None = Field(description="Why the last sign-in failed, if it did.")


class SignInView(BaseModel):
    url: str | None = Field(description="For a person to open. Null if the route is connected already.")
    user_code: str | None
    redirect_uri: str | None = Field(description="What the provider must allow.")
    expires_in_s: float | None


class Callback(Strict):
    url: str = Field(description="The address that the provider sent the browser to.")


class Disconnected(BaseModel):
    revoked: bool
    detail: str


@operations.add("POST", "/routes/{name}/connect", answers={200: SignInView})
async def connect_route(request: AdminRequest) -> Response:
    """Start a route's sign-in. Its `connection` shows when that has finished."""
    address = public_address(request.http, request.services.settings.public_url)
    return answer(SignInView(**asdict(await request.services.connector.start(_name(request), address))))


@operations.add("POST", "/routes/{name}/callback", body=Callback, answers={200: ConnectionView})
async def finish_connecting(request: AdminRequest) -> Response:
    """Finish a sign-in whose browser could not reach the gateway."""
    _name(request)
    query = (await request.body(Callback)).url.strip().partition("?")[2].partition("#")[0]
    route, _ = await request.services.connector.finish(dict(parse_qsl(query)))
    return answer(connection_view(route))


@operations.add("POST", "/routes/{name}/disconnect", answers={200: Disconnected})
async def disconnect_route(request: AdminRequest) -> Response:
    """Forget a route's tokens, and revoke them where the provider can."""
    revoked, detail = await request.services.connector.disconnect(_name(request))
    return answer(Disconnected(revoked=revoked, detail=detail))


def connection_view(route: LiveRoute) -> ConnectionView:
    state, reason = route.connection
    shown = {name: getattr(route.tokens, name) for name in ("connected_at", "expires_at", "sign_in_error")}
    return ConnectionView(state=state, reason=reason, **shown)


def callback_route(services: Services) -> Route:
    """Open to any browser: the single-use `state` is what admits it."""

    async def callback(request: Request) -> Response:
        try:
            await services.state.look_again()
            route, return_to = await services.connector.finish(request.query_params)
        except (Conflict, StoreUnavailable) as error:
            return PlainTextResponse(str(error), 400 if isinstance(error, Conflict) else 503, _PRIVATE)
        if return_to:
            return RedirectResponse(return_to, 303, _PRIVATE)
        if route.tokens.sign_in_error:
            return PlainTextResponse(f"The sign-in failed: {route.tokens.sign_in_error}.", 400, _PRIVATE)
        return PlainTextResponse(
            f"The route '{route.record.name}' is connected. You can close this tab.", 200, _PRIVATE
        )

    return Route(CALLBACK_PATH, callback)


def _name(request: AdminRequest) -> str:
    route = find("route", request.path["name"], request.state.snapshot.routes)
    check_version("route", route.record, request.precondition)
    return route.record.name
