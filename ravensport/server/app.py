"""The ASGI application: the MCP endpoint, the admin API, the console and the health checks."""

import re
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ravensport.gateway.services import Services
from ravensport.server.admin_api.app import admin_routes
from ravensport.server.admin_api.health import health_routes
from ravensport.server.console.app import console_routes
from ravensport.server.http.errors import problem_response
from ravensport.server.http.hosts import HostGuard
from ravensport.server.http.request_ids import with_request_ids
from ravensport.server.mcp.endpoint import Endpoint
from ravensport.server.oauth_server.app import SignIn

_ENDPOINT_PATH = re.compile("/api-mcp/([^/]+)/?")
_NOT_FOUND = (
    "There is nothing here. Bridges are at /api-mcp/SLUG, the console at /admin and its API at /admin/api."
)


@asynccontextmanager
async def running_app(services: Services) -> AsyncIterator[ASGIApp]:
    endpoint = Endpoint(services.state, services.gateway, services.settings.public_url)
    async with endpoint.running():
        yield _create_app(services, endpoint)


def _create_app(services: Services, endpoint: Endpoint) -> ASGIApp:
    app = Starlette(
        routes=[
            *health_routes(services),
            *admin_routes(services),
            *SignIn(services).routes(),
            *console_routes(services),
        ],
        exception_handlers={HTTPException: _http_error, Exception: _internal_error},
    )
    app.router.redirect_slashes = False

    def dispatch(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        # Calls go around the framework, whose layers would be a twentieth of their cost.
        if match := _ENDPOINT_PATH.fullmatch(scope["path"]):
            return endpoint.serve(match[1], scope, receive, send)
        return app(scope, receive, send)

    settings = services.settings
    return with_request_ids(
        HostGuard(dispatch, [*settings.allowed_hosts, *filter(None, [settings.public_url])])
    )


async def _http_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return problem_response(
        error.status_code, _NOT_FOUND if error.status_code == 404 else error.detail, error.headers
    )


async def _internal_error(request: Request, error: Exception) -> Response:
    return problem_response(500, "The gateway failed on this request. Its log has the details.")
